# Runs a sweep's jobs side by side on this machine, each in a process of its own or in a stack.
_target_: hydra_plugins.rlrun_plugins.ParallelLauncher
cores: auto  # how many to use; auto: all that this process may
stack: auto  # advance similar jobs as one batched update; auto: where that is faster

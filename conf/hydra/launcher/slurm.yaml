# One Slurm job per run. Needs the slurm extra, and a file system that the nodes share.
defaults:
  - submitit_slurm

timeout_min: 240
cpus_per_task: 2
mem_gb: 8
signal_delay_s: 120  # time to save before the job is ended
max_num_timeout: 20  # times that a job which runs out of time is requeued, to resume itself

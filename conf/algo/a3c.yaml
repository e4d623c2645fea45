defaults:
  - base/actor_critic@_here_
  - _self_

_target_: rlrun.algorithms.a3c.A3C
n_envs: 16  # workers
rollout_steps: 80  # 5 for each
gae_lambda: 1.0  # n-step returns
optimizer: rmsprop  # its statistics are shared
actor_lr: 7e-4
critic_lr: 7e-4
schedule:
  actor_lr: {to: 0}
  critic_lr: {to: 0}
max_grad_norm: 40
entropy_bonus: 0.01
normalize_advantages: false  # not in the paper: over all workers' steps

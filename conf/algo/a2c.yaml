defaults:
  - base/actor_critic@_here_
  - _self_

_target_: rlrun.algorithms.a2c.A2C
n_envs: 16
rollout_steps: 80
actor_lr: 7e-4
critic_lr: 7e-4
entropy_bonus: 0.01
normalize_advantages: false

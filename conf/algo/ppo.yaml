defaults:
  - base/actor_critic@_here_
  - _self_

_target_: rlrun.algorithms.ppo.PPO
actor_lr: 3e-4
critic_lr: 3e-4
epochs: 10  # passes over each rollout
batch_size: 64
clip: 0.2  # how far the probability ratio may move before it stops counting
entropy_bonus: 0.0

# The hyperparameters of Lillicrap et al. 2016. docs/algorithms.md names what still differs from the paper.
defaults:
  - ddpg
  - _self_

hidden: [400, 300]
actor_lr: 1e-4
critic_lr: 1e-3
critic_l2: 1e-2
batch_size: 64
tau: 0.001
noise: ou
noise_sigma: 0.2
last_layer_init: 3e-3
random_shift: 0

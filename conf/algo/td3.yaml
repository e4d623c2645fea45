defaults:
  - base/off_policy@_here_
  - _self_

_target_: rlrun.algorithms.td3.TD3
actor_lr: 3e-4
critic_lr: 3e-4
tau: 0.005  # how far the targets move per actor update
noise_sigma: 0.1  # exploration, as a share of half the action range
target_noise: 0.2  # on the target action
target_noise_clip: 0.5
policy_delay: 2  # critic updates per actor update
pre_tanh_penalty: 0.0  # not in the paper; as in ddpg.yaml

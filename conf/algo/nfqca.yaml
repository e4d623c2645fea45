defaults:
  - base/off_policy@_here_
  - _self_

_target_: rlrun.algorithms.nfqca.NFQCA
hidden: [32, 32]
activation: tanh
optimizer: rprop  # on all transitions at once
actor_lr: 0.01  # Rprop's first step
critic_lr: 0.01
critic_epochs: 100  # after each episode
actor_epochs: 20
restart_critic: true  # from random weights, for each fit
noise_sigma: 0.2  # exploration, as a share of half the action range
warmup_steps: 0
buffer_size: 100_000  # each fit takes time in proportion to what it holds
pre_tanh_penalty: 0.0  # not in the paper; as in ddpg.yaml

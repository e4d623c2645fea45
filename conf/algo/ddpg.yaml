defaults:
  - base/off_policy@_here_
  - _self_

_target_: rlrun.algorithms.ddpg.DDPG
actor_lr: 3e-4
critic_lr: 3e-4
tau: 0.005  # how far the targets move per update
target_networks: true
noise: gaussian  # or ou: Ornstein-Uhlenbeck
noise_sigma: 0.1  # as a share of half the action range
noise_theta: 0.15  # pull towards 0, for ou
critic_l2: null  # weight penalty
last_layer_init: null  # initialise the last layers within this bound

# Departures from the algorithm as taught.
policy_delay: 1  # critic updates per update of the actor and the targets
atoms: null  # a categorical critic with this many, such as 64; it finds their range by itself
expectile: 0.5  # below 0.5, the critic's overestimates weigh more than its underestimates
pre_tanh_penalty: 0.0  # on the actor's squared output before the tanh, which keeps it from saturating
target_noise: null  # on the target action, clipped at 0.5
random_shift: 4  # pixels by which replayed images are moved; no effect on vectors

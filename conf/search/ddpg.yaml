defaults:
  - override /algo: ddpg
  - override /hydra/sweeper: search

hydra:
  sweeper:
    params:
      algo.actor_lr: tag(log, interval(3e-5, 3e-3))
      algo.critic_lr: tag(log, interval(1e-4, 3e-3))
      algo.tau: tag(log, interval(0.002, 0.05))
      algo.gamma: choice(0.95, 0.98, 0.99, 0.995)
      algo.noise_sigma: interval(0.05, 0.4)
      algo.expectile: interval(0.1, 0.5)

defaults:
  - override /algo: reinforce
  - override /hydra/sweeper: search

hydra:
  sweeper:
    params:
      algo.actor_lr: tag(log, interval(3e-4, 3e-2))
      algo.gamma: choice(0.95, 0.98, 0.99, 0.995)
      algo.weight: choice(return, advantage)
      algo.normalize_weights: choice(false, true)
      algo.normalize_obs: choice(false, true)

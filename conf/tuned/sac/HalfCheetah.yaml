# As DDPG's preset: a gait needs only a short horizon, takes higher rates, and gains from normalised observations.
algo:
  warmup_steps: 10_000
  gamma: 0.98
  actor_lr: 1e-3
  critic_lr: 1e-3
  alpha: 0.2
  normalize_obs: true

# Episodes last 50 steps and need small, precise torques.
steps: 50_000
algo:
  hidden: [64, 64]
  gamma: 0.9
  actor_lr: 1e-3
  critic_lr: 1e-3
  normalize_obs: true

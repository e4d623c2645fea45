# A small task with a short horizon. Returns depend much on the starting angle, hence more evaluation episodes.
steps: 20_000
eval:
  every: 2000
  episodes: 30
algo:
  hidden: [64, 64]
  gamma: 0.98
  actor_lr: 1e-3
  critic_lr: 1e-3
  alpha_lr: 1e-3

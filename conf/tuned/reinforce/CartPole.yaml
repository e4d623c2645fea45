# One episode's gradient is too noisy to hold a balance once found: average eight, centre them, and slow down.
steps: 300_000
algo:
  n_envs: 8
  episodes: 8
  actor_lr: 3e-3
  normalize_weights: true
  schedule:
    actor_lr: {to: 0}

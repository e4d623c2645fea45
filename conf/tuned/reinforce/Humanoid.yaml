# As taught, the gradient drowns in noise: subtract a baseline, standardise, average 16 episodes, and explore gently.
steps: 5_000_000
algo:
  weight: advantage
  normalize_weights: true
  normalize_obs: true
  n_envs: 16
  episodes: 16
  log_std: -1.4
  critic_lr: 3e-3
  schedule:
    actor_lr: {to: 2e-4}

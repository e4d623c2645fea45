# As taught, the gradient drowns in noise: subtract a baseline, standardise, and look only as far ahead as a gait needs.
# Little action noise makes settling on a slow gait rarer.
steps: 2_000_000
algo:
  weight: advantage
  normalize_weights: true
  normalize_obs: true
  gamma: 0.95
  n_envs: 2
  episodes: 2
  hidden: [128, 128]
  activation: relu
  log_std: -1.2
  entropy_bonus: 0.01
  actor_lr: 2e-3
  critic_lr: 5e-3
  schedule:
    actor_lr: {to: 4e-4}

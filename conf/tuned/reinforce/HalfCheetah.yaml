# As taught, the gradient drowns in noise: subtract a baseline, standardise, and look only as far ahead as a gait needs.
steps: 2_000_000
algo:
  weight: advantage
  normalize_weights: true
  normalize_obs: true
  gamma: 0.95
  activation: relu
  log_std: -0.7
  actor_lr: 3e-3
  critic_lr: 5e-3
  schedule:
    actor_lr: {to: 0}

# As taught, the gradient drowns in noise: subtract a baseline, standardise, and look only as far ahead as a gait needs.
# Little action noise at first, and a baseline that keeps up, make settling on a slow gait rarer.
steps: 2_000_000
algo:
  weight: advantage
  normalize_weights: true
  normalize_obs: true
  gamma: 0.96
  n_envs: 2
  episodes: 2
  hidden: [128, 128]
  activation: relu
  log_std: -1.8
  entropy_bonus: 0.02
  actor_lr: 2e-3
  critic_lr: 3e-3
  critic_steps: 3
  schedule:
    actor_lr: {to: 4e-4}

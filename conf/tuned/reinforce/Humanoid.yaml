# As for Ant, with more episodes per step since they are short, and a longer horizon since a fall takes 80 steps.
steps: 600_000
algo:
  weight: advantage
  normalize_weights: true
  normalize_obs: true
  gamma: 0.985
  n_envs: 8
  episodes: 16
  hidden: [128, 128]
  activation: relu
  log_std: -1.4
  actor_lr: 6e-4
  critic_lr: 3e-3
  schedule:
    actor_lr: {to: 0}

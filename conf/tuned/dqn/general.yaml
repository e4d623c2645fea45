# Rewards travel back sooner with longer returns and a fresher target. Clipping errors would all but ignore rare, large ones.
steps: 300_000
algo:
  n_envs: 4
  hidden: [128, 128]
  batch_size: 128
  critic_lr: 1e-3
  n_step: 3
  normalize_obs: true
  layer_norm: true
  clip_errors: false
  double_q: true
  target_every: 100
  schedule:
    critic_lr: {to: 0}
preset_cases:
  images:  # frames are large
    algo: {batch_size: 32, buffer_size: 100_000, critic_lr: 3e-4}
  goal:  # hindsight needs single steps, and a goal is near
    algo: {replay: her, n_step: 1, gamma: 0.98}

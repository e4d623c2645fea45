# Falls become rare, and clipped errors then all but ignore them: use squared errors, and keep exploring.
steps: 100_000
algo:
  hidden: [64, 64]
  batch_size: 128
  critic_lr: 1e-3
  n_step: 5
  normalize_obs: true
  clip_errors: false
  double_q: true
  target_every: 100
  schedule:
    epsilon: {to: 0.2}
    critic_lr: {to: 0}

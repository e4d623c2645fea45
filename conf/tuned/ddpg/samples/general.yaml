# An update for each step, with the remedies for overestimates and saturation that Ant needs.
algo:
  warmup_steps: 10_000
  pre_tanh_penalty: 0.3
  expectile: 0.3
  n_step: 3
  layer_norm: true
  normalize_obs: true
preset_cases:
  images:  # frames are large
    steps: 100_000
    algo: {warmup_steps: 1000, batch_size: 64, buffer_size: 100_000, actor_lr: 1e-4}
  goal:  # hindsight needs single steps, and a goal is near
    algo: {replay: her, n_step: 1, gamma: 0.98}

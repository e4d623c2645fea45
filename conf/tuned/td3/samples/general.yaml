# An update for each step, as taught, with normalised observations and critics.
algo:
  normalize_obs: true
  layer_norm: true
preset_cases:
  images:  # frames are large
    steps: 100_000
    algo: {batch_size: 64, buffer_size: 100_000}
  goal:  # hindsight needs single steps, and a goal is near
    algo: {replay: her, n_step: 1, gamma: 0.98}

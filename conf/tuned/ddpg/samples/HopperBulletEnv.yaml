# Standing still is a local optimum here: explore more, on a shorter horizon, with Ant's remedies for overestimates.
algo:
  warmup_steps: 5000
  gamma: 0.98
  n_step: 3
  noise_sigma: 0.2
  pre_tanh_penalty: 0.1
  expectile: 0.3
  layer_norm: true

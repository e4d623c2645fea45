# Falling over makes one critic overestimate, as on Ant, and the same remedies apply.
algo:
  warmup_steps: 10_000
  pre_tanh_penalty: 0.3
  expectile: 0.3
  n_step: 3
  layer_norm: true
  normalize_obs: true

# As taught, the critic overestimates and the actor saturates its tanh, and the ant never walks.
algo:
  warmup_steps: 10_000
  pre_tanh_penalty: 4.0
  expectile: 0.25
  n_step: 3
  layer_norm: true
  normalize_obs: true

# As for Ant, with more pessimism and a slower actor. Normalising observations hurts here.
algo:
  warmup_steps: 10_000
  actor_lr: 1e-4
  pre_tanh_penalty: 1.0
  expectile: 0.1
  target_noise: 0.2
  n_step: 3
  layer_norm: true

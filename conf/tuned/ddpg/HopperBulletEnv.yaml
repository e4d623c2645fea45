# Standing still is a local optimum here: explore more, pass rewards back faster, and keep the tanh from saturating.
algo:
  warmup_steps: 5000
  gamma: 0.98
  n_step: 3
  noise_sigma: 0.2
  pre_tanh_penalty: 0.1
  actor_lr: 1e-3
  critic_lr: 1e-3

# A gait needs only a short horizon, which cuts the variance; the joints' speeds dwarf their angles unless normalised.
algo:
  n_envs: 8
  normalize_obs: true
  gamma: 0.97
  activation: relu
  gae_lambda: 0.9
  log_std: -0.7
  batch_size: 256
  actor_lr: 1e-3
  critic_lr: 1e-3
  schedule:
    actor_lr: {to: 0}
    critic_lr: {to: 0}

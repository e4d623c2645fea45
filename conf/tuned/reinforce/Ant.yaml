# As for HalfCheetah, with less noise, or the ant only hops and tips over; the bonus keeps some of that noise alive.
steps: 2_500_000
algo:
  weight: advantage
  normalize_weights: true
  normalize_obs: true
  gamma: 0.95
  n_envs: 2
  episodes: 2
  hidden: [128, 128]
  activation: relu
  log_std: -1.4
  entropy_bonus: 0.02
  actor_lr: 2e-3
  critic_lr: 5e-3
  schedule:
    actor_lr: {to: 4e-4}

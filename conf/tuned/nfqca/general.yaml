# Each fit starts from the last critic, and needs fewer epochs then. The penalty keeps the actor from saturating.
steps: 20_000
algo:
  restart_critic: false
  critic_epochs: 30
  actor_epochs: 10
  actor_lr: 1e-3
  critic_lr: 1e-3
  n_step: 3
  gamma: 0.98
  normalize_obs: true
  warmup_steps: 1000
  pre_tanh_penalty: 0.05

# Easily stuck letting the cart drift: the penalty keeps the softmax exploring, normalising shows the critic the drift,
# and falling rates stop forgetting.
steps: 40_000
algo:
  hidden: [64, 64]
  warmup_steps: 3000
  actor_lr: 1e-3
  critic_lr: 5e-3
  tau: 0.02
  n_step: 5
  normalize_obs: true
  pre_tanh_penalty: 0.3
  schedule:
    actor_lr: {to: 0}
    critic_lr: {to: 0}

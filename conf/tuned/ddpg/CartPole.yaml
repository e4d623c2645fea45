# The penalty keeps the softmax exploring, normalising shows the cart's slow drift, and falling rates stop forgetting.
steps: 40_000
algo:
  hidden: [64, 64]
  actor_lr: 1e-3
  critic_lr: 1e-3
  tau: 0.02
  n_step: 5
  normalize_obs: true
  pre_tanh_penalty: 0.01
  schedule:
    actor_lr: {to: 0}
    critic_lr: {to: 0}

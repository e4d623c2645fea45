# Longer rollouts lean less on a young critic, normalising shows the cart's drift, and a falling rate keeps the balance.
steps: 400_000
algo:
  rollout_steps: 512
  normalize_obs: true
  normalize_advantages: true
  actor_lr: 3e-3
  critic_lr: 2e-3
  schedule:
    actor_lr: {to: 0}

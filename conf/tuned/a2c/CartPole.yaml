# Longer rollouts lean less on a young critic, and a falling rate keeps the balance once it is found.
steps: 400_000
algo:
  rollout_steps: 256
  actor_lr: 2e-3
  critic_lr: 2e-3
  entropy_bonus: 0.0
  schedule:
    actor_lr: {to: 0}

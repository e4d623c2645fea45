# One episode's gradient is too noisy to hold a balance once found: average eight, centre them, and slow down. The bonus
# keeps it from settling on a slow drift, and a quick critic from following an early error of Q's.
steps: 300_000
algo:
  n_envs: 8
  episodes: 8
  actor_lr: 3e-3
  critic_lr: 3e-3
  normalize_weights: true
  normalize_obs: true
  entropy_bonus: 0.15
  schedule:
    actor_lr: {to: 0}
preset_cases:
  update=batch:
    algo: {critic_steps: 5}
  update=minibatch:  # more steps on the same episodes must each be smaller
    algo: {batch_size: 128, actor_lr: 3e-4, critic_steps: 3, entropy_bonus: 0.05}
  update=online:
    algo: {actor_lr: 2e-5, critic_lr: 2e-4}

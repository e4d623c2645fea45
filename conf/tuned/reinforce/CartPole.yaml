# One episode's gradient is too noisy to hold a balance once found: average eight, centre them, and slow down. A quick
# critic and the bonus keep the policy from following an early error of Q's.
steps: 300_000
algo:
  n_envs: 8
  episodes: 8
  actor_lr: 3e-3
  critic_lr: 1e-2
  normalize_weights: true
  normalize_obs: true
  entropy_bonus: 0.02
  schedule:
    actor_lr: {to: 0}
preset_cases:  # more steps on the same episodes must each be smaller
  update=minibatch:
    algo: {batch_size: 128, actor_lr: 3e-4, critic_lr: 3e-3}
  update=online:
    algo: {actor_lr: 2e-5, critic_lr: 2e-4}

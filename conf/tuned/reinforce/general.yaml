# As taught, the gradient drowns in noise, and rewards of one sign push the policy into its bounds: average eight
# episodes, subtract a baseline, and standardise.
algo:
  n_envs: 8
  episodes: 8
  weight: advantage
  normalize_weights: true
  normalize_obs: true
  actor_lr: 3e-3
  critic_lr: 5e-3
  schedule:
    actor_lr: {to: 0}
preset_cases:  # more steps on the same episodes must each be smaller
  update=minibatch:
    algo: {batch_size: 128, actor_lr: 3e-4, critic_lr: 3e-3}
  update=online:
    algo: {actor_lr: 2e-5, critic_lr: 2e-4}

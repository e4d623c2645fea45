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
preset_cases:
  update=online:  # a step for each time step
    algo: {actor_lr: 3e-5, critic_lr: 1e-4}
  update=minibatch:
    algo: {actor_lr: 1e-3}

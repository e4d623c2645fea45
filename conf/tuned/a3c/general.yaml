# Longer rollouts lean less on a young critic, and standardised advantages suit rewards of any size.
algo:
  n_envs: 16
  rollout_steps: 512
  gae_lambda: 0.95
  normalize_obs: true
  normalize_advantages: true

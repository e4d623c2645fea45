# Features of unlike sizes need normalising. Parallel environments only save time.
algo:
  n_envs: 8
  normalize_obs: true

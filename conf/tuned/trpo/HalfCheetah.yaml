# The joints' speeds dwarf their angles unless normalised. Parallel environments only save time.
algo:
  n_envs: 8
  normalize_obs: true

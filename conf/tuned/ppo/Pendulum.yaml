# A small task with a short horizon. Returns depend much on the starting angle, hence more evaluation episodes.
steps: 150_000
eval:
  episodes: 30
algo:
  n_envs: 8
  gamma: 0.95
  actor_lr: 1e-3
  critic_lr: 1e-3
  schedule:
    actor_lr: {to: 0}

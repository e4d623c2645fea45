# The settings that are usual with Adam, and a buffer that takes 1.4 GB.
steps: 10_000_000
eval:
  episodes: 5
algo:
  n_envs: 4
  buffer_size: 200_000
  warmup_steps: 20_000
  n_step: 3
  double_q: true
  target_every: 500
  schedule:
    epsilon: {to: 0.01}

# Normalised observations, larger batches at a higher rate, and a rate that falls so that the last policy is a good one.
algo:
  n_envs: 8
  normalize_obs: true
  batch_size: 256
  actor_lr: 1e-3
  critic_lr: 1e-3
  schedule:
    actor_lr: {to: 0}
preset_cases:
  discrete:  # a softmax can stop exploring for good
    algo: {entropy_bonus: 0.01}
  images:  # convolutions are costly, and need a lower rate
    algo: {epochs: 4, actor_lr: 3e-4, critic_lr: 3e-4}

# Frames are large, so the buffer and the batch are smaller; the penalty keeps the steering from locking at one side.
steps: 100_000
algo:
  buffer_size: 100_000
  batch_size: 64
  n_step: 3
  noise_sigma: 0.2
  pre_tanh_penalty: 0.1
  actor_lr: 1e-4

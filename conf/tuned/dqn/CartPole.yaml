# As published, DQN keeps finding and losing the balance. These steady it.
steps: 100_000
algo:
  hidden: [64, 64]
  batch_size: 128
  critic_lr: 1e-3
  n_step: 5
  double_q: true
  target_every: 50
  schedule:
    critic_lr: {to: 0}

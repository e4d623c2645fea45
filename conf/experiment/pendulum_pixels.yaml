# DDPG swings the pendulum up from pictures alone. Needs the pixels extra.
defaults:
  - override /algo: ddpg
  - override /env: Pendulum

steps: 8000
env:
  pixels: true
  image_size: 48
  action_repeat: 2
eval:
  every: 4000
  episodes: 10
algo:
  hidden: [128, 128]
  batch_size: 64
  gamma: 0.96
  n_step: 3
  actor_lr: 5e-4
  noise_sigma: 0.2
  pre_tanh_penalty: 0.05
  random_shift: 2

seed: 0
steps: 60
stop_at_return: null
time_limit: null
tuned: true
preset: null
device: cpu
precision: auto
bf16_safe: false
compile: auto
threads: auto
log_every: 1000
env:
  id: tiny:Walk
  kwargs: {}
  wrappers: []
  max_episode_steps: null
  pixels: false
  image_size: 64
  frame_stack: 3
  action_repeat: 1
eval:
  every: 10000
  episodes: 1
  video_every: 0
checkpoint:
  every: 10000
algo:
  gamma: 0.99
  n_envs: 1
  normalize_obs: false
  schedule: {}
  hidden:
  - 4
  batch_size: 4
  buffer_size: 1000000
  warmup_steps: 50
  n_step: 1
  updates_per_step: 1.0
  _target_: rlrun.algorithms.ddpg.DDPG
  actor_lr: 0.0003
  critic_lr: 0.0003
  tau: 0.005
  target_networks: true
  noise: gaussian
  noise_sigma: 0.1
  noise_theta: 0.15
  critic_l2: null
  last_layer_init: null
  layer_norm: false
  expectile: 0.5
  pre_tanh_penalty: 0.0
  target_noise: null
  random_shift: 4
  name: ddpg

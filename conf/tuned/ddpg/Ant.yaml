# Early on, a strong penalty keeps the ant from flailing and tipping over. It then fades, to let the gait grow.
defaults:
  - ddpg/general
  - _self_

steps: 600_000
algo:
  warmup_steps: 10_000
  target_noise: null
  noise_sigma: 0.15
  pre_tanh_penalty: 2.0
  schedule:
    actor_lr: {to: 20%}
    critic_lr: {to: 30%}
    pre_tanh_penalty: {to: 10%, over: 0.6}

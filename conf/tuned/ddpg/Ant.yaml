# Early on, a strong penalty keeps the ant from flailing and tipping over. It then fades, to let the gait grow.
defaults:
  - ddpg/general
  - _self_

steps: 550_000
algo:
  warmup_steps: 10_000
  obs_floor: 0.2  # v5's contact forces are mostly 0, and would be blown up by their small deviation
  target_noise: null
  noise_sigma: 0.15
  pre_tanh_penalty: 2.0
  schedule:
    actor_lr: {to: 20%}
    critic_lr: {to: 30%}
    pre_tanh_penalty: {to: 10%, over: 0.6}

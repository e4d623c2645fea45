# Pessimism, noise and a penalty on extreme actions teach it to stay up. All then fade, or it would only stand.
# A short horizon makes speed count beside the reward for standing.
defaults:
  - ddpg/general
  - _self_

steps: 1_000_000
algo:
  warmup_steps: 10_000
  gamma: 0.98
  obs_floor: 0.3  # many features hardly vary at first, and would be blown up by their small deviation
  expectile: 0.3
  pre_tanh_penalty: 0.3
  noise: ou
  noise_sigma: 0.12
  noise_theta: 0.5
  actor_lr: 6e-4
  weight_decay: 0.02
  schedule:
    noise_sigma: {to: 65%, over: 0.6}
    expectile: {to: 0.36, over: 0.6}
    pre_tanh_penalty: {to: 0.05, over: 0.6}

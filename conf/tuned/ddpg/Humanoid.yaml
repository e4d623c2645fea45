# Pessimism, noise and a penalty on extreme actions teach it to stay up. All then fade, or it would only stand.
defaults:
  - ddpg/general
  - _self_

steps: 1_000_000
algo:
  warmup_steps: 10_000
  n_step: 5
  expectile: 0.3
  pre_tanh_penalty: 0.3
  actor_lr: 6e-4
  schedule:
    noise_sigma: {to: 65%, over: 0.6}
    expectile: {to: 0.4, over: 0.6}
    pre_tanh_penalty: {to: 0.05, over: 0.6}

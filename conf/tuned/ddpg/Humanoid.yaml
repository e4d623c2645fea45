# Pessimism and noise teach it to stay up. Both then fade, or it would only stand.
defaults:
  - ddpg/general
  - _self_

steps: 1_000_000
algo:
  warmup_steps: 10_000
  n_step: 5
  expectile: 0.22
  pre_tanh_penalty: 0.02
  actor_lr: 8e-4
  schedule:
    noise_sigma: {to: 65%, over: 0.6}
    expectile: {to: 0.43, over: 0.6}

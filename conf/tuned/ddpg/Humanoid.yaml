# Pessimism and noise teach it to stay up. Both then fade, or it would only stand.
defaults:
  - ddpg/general
  - _self_

steps: 1_000_000
algo:
  warmup_steps: 10_000
  gamma: 0.985
  n_step: 5
  expectile: 0.3
  pre_tanh_penalty: 0.02
  actor_lr: 5e-4
  schedule:
    actor_lr: {to: 40%}
    critic_lr: {to: 30%}
    noise_sigma: {to: 50%}
    expectile: {to: 0.45, over: 0.6}

defaults:
  - agent
  - _self_

hidden: [64, 64]  # layer widths
activation: tanh  # or relu
log_std: -0.5  # where the learned log standard deviation of continuous actions starts

defaults:
  - agent
  - _self_

hidden: [64, 64]  # layer widths
activation: tanh  # relu, gelu, silu, elu, leaky_relu or mish
layer_norm: false  # before each activation, in the actor and the critic
log_std: -0.5  # where the learned log standard deviation of continuous actions starts

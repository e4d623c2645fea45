# The reward for landing comes late, and with a short horizon or little exploration the lander learns to hover.
defaults:
  - dqn/general
  - _self_

steps: 300_000
algo:
  gamma: 0.995
  schedule:
    epsilon: {over: 0.4}

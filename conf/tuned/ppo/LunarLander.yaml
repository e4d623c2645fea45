# The reward for landing comes late, and with a short horizon the lander learns to hover.
defaults:
  - ppo/general
  - _self_

steps: 500_000
algo:
  gamma: 0.999
  gae_lambda: 0.98

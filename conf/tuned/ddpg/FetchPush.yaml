# The gripper must first touch the block by chance, so it takes many more episodes than reaching.
defaults:
  - ddpg/general
  - _self_

steps: 1_000_000
eval:
  every: 100_000
  episodes: 50

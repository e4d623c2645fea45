# The gripper must first touch the block by chance, so it takes many more episodes than reaching.
defaults:
  - ddpg/general
  - _self_

steps: 400_000
eval:
  every: 40_000
  episodes: 50

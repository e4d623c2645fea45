# The gripper must first touch the block by chance, so it takes many more episodes than reaching. Until then Q is flat,
# and without the penalty the arm drifts away from the table.
defaults:
  - ddpg/general
  - _self_

steps: 400_000
eval:
  every: 40_000
  episodes: 50
algo:
  pre_tanh_penalty: 1.0

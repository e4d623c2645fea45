# With hindsight, reaching takes only a few hundred episodes.
defaults:
  - ddpg/general
  - _self_

steps: 20_000
eval:
  every: 4000
  episodes: 50
algo:
  warmup_steps: 1000
  hidden: [128, 128]

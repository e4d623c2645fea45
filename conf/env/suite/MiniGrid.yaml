# For env=MiniGrid-<task>. Needs the minigrid extra.
env:
  preprocess: minigrid

# For env=ALE/<game>. Needs the atari extra.
env:
  kwargs: {frameskip: 1}  # the preprocessing skips frames
  preprocess: atari
  frame_stack: 4
  max_episode_steps: 108_000  # frames: half an hour
algo:
  encoder: rlrun.nn.nature.Nature
  hidden: []  # the encoder ends in 512 units

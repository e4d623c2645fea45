# As for the hopper.
defaults:
  - ddpg/Hopper

# As for the hopper.
defaults:
  - ddpg/HopperBulletEnv

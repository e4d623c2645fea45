# In a file of their own, early in the defaults list: overrides in config.yaml would beat experiment and search files.
defaults:
  - override /hydra/launcher: parallel
  - override /hydra/sweeper: grid
  - override /hydra/help: rlrun
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

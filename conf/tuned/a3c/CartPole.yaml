# As on any task, in fewer steps.
defaults:
  - a3c/general
  - _self_

steps: 400_000

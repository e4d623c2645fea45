# As for HalfCheetah, with still less noise, or the ant only hops and tips over; the bonus keeps that noise alive.
defaults:
  - reinforce/HalfCheetah
  - _self_

steps: 2_500_000
algo:
  log_std: -1.4
  entropy_bonus: 0.02

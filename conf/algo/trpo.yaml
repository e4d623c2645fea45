defaults:
  - base/actor_critic@_here_
  - _self_

_target_: rlrun.algorithms.trpo.TRPO
max_kl: 0.01  # the trust region
damping: 0.1  # added to the Fisher matrix's diagonal
cg_steps: 10  # of conjugate gradient
backtracks: 10  # step sizes that the line search tries
critic_lr: 1e-3
epochs: 10  # the critic's passes over each rollout
batch_size: 128  # the critic's

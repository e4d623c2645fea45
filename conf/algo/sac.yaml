defaults:
  - base/off_policy@_here_
  - _self_

_target_: rlrun.algorithms.sac.SAC
actor_lr: 3e-4
critic_lr: 3e-4
tau: 0.005  # how far the target moves per update
alpha: 1.0  # the temperature at the start
alpha_lr: 3e-4  # 0 keeps it fixed
target_entropy: -1.0  # per action dimension
policy_delay: 1  # not in the paper: critic updates per update of the actor, the temperature and the target

defaults:
  - base/off_policy@_here_
  - _self_

_target_: rlrun.algorithms.dqn.DQN
critic_lr: 1e-4
batch_size: 32
updates_per_step: 0.25
target_every: 250  # updates between copies into the target network
epsilon: 1.0  # the chance of a random action
schedule:
  epsilon: {to: 0.05, over: 0.1}
clip_errors: true  # to [-1, 1], which is the Huber loss; false: the squared error
double_q: false  # not in the paper: the online network picks the next action, the target values it

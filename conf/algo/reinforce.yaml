defaults:
  - base/on_policy@_here_
  - _self_

_target_: rlrun.algorithms.reinforce.Reinforce
actor_lr: 1e-3
critic_lr: 1e-3  # if `weight` needs a critic
weight: return  # of log pi: return; advantage (minus a learned state value); q (a learned action value)
update: batch  # one step on all episodes; minibatch; online (a step per time step, last to first)
episodes: 1  # played between updates; at least n_envs
batch_size: 256  # time steps per minibatch

# Departures from the algorithm as taught.
normalize_weights: false  # to mean 0 and standard deviation 1 in each step
entropy_bonus: 0.0
critic_steps: 1  # for each of the actor's

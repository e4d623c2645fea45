defaults:
  - agent
  - _self_

hidden: [256, 256]  # layer widths
activation: relu  # tanh, gelu, silu, elu, leaky_relu or mish
layer_norm: false  # before each of the critic's activations
actor_layer_norm: false  # and before each of the actor's
replay: uniform  # prioritized, her, or a subclass of rlrun.experience.replay.Replay
batch_size: 256
buffer_size: 1_000_000  # observations that replay holds
warmup_steps: 1000  # of random actions, before learning starts
n_step: 1  # rewards summed before bootstrapping
updates_per_step: 1

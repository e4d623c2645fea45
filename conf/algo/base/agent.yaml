gamma: 0.99  # discount
n_envs: 1  # environments stepped together
normalize_obs: false  # by running statistics, which are saved with the policy
obs_floor: 0.01  # the least deviation that they divide by
schedule: {}  # moves numeric settings during the run, as in {actor_lr: {to: 0, over: 1.0, shape: linear}}

# Parts. A class is written module.Name, or {_target_: module.Name, argument: value}.
actor_hidden: null  # layer widths; null takes `hidden`
critic_hidden: null
actor_net: null  # a class in place of the perceptron, made as Name(inputs, outputs, **arguments)
critic_net: null
encoder: null  # a class that reads observations, made as Name(shapes, **arguments)
optimizer: adam  # adamw, rmsprop, sgd or rprop
weight_decay: null  # null: none, but 0.01 for adamw
freeze: []  # layers that do not learn, as in [actor.net.0, encoder]

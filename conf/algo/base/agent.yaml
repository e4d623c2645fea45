gamma: 0.99  # discount
n_envs: 1  # environments stepped together
normalize_obs: false  # by running statistics, which are saved with the policy
schedule: {}  # moves numeric settings during the run, as in {actor_lr: {to: 0, over: 1.0, shape: linear}}

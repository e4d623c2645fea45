defaults:
  - on_policy
  - _self_

rollout_steps: 2048  # transitions per update, over all environments
gae_lambda: 0.95
max_grad_norm: 0.5  # null: no clipping

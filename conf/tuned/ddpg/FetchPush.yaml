# The gripper must first touch the block by chance, which noise that lasts makes likelier. Few episodes move the block,
# so hindsight favours those. Until then Q is flat, and without the penalty the arm drifts away from the table.
steps: 250_000
eval:
  every: 25_000
  episodes: 50
algo:
  replay: {_target_: her, unmet: 0.5}
  n_envs: 8
  updates_per_step: 0.25
  policy_delay: 2
  tau: 0.05
  gamma: 0.95
  warmup_steps: 4000
  normalize_obs: true
  layer_norm: true
  actor_layer_norm: true
  actor_hidden: [128, 128]
  last_layer_init: 3e-3
  pre_tanh_penalty: 0.3
  noise: ou
  noise_sigma: 0.25
  noise_theta: 0.3
  actor_lr: 1e-3
  critic_lr: 1e-3
  schedule:
    actor_lr: {to: 20%}
    critic_lr: {to: 50%}

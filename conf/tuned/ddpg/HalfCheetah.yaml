# Nothing falls over here, so the critic needs no pessimism. Much noise at first makes a slow gait rarer.
steps: 1_200_000
bf16_safe: true
algo:
  n_envs: 8
  updates_per_step: 0.125
  policy_delay: 2
  tau: 0.05
  gamma: 0.98
  warmup_steps: 25_000
  normalize_obs: true
  actor_layer_norm: true
  actor_hidden: [128, 128]
  last_layer_init: 3e-3
  pre_tanh_penalty: 0.02
  noise_sigma: 0.3
  actor_lr: 2e-3
  critic_lr: 2e-3
  schedule:
    actor_lr: {to: 10%}
    critic_lr: {to: 15%}
    noise_sigma: {to: 33%}

# Steps are cheap next to updates, so there is one update for eight of them, and a faster target. The rest keeps one
# critic from overestimating, and the actor from saturating, whatever the scale of observations and rewards.
steps: 600_000
algo:
  n_envs: 8
  updates_per_step: 0.125
  policy_delay: 2
  tau: 0.05
  warmup_steps: 4000
  n_step: 3
  atoms: 64
  expectile: 0.35
  target_noise: 0.1
  normalize_obs: true
  layer_norm: true
  actor_layer_norm: true
  actor_hidden: [128, 128]
  last_layer_init: 3e-3
  pre_tanh_penalty: 0.05
  noise_sigma: 0.2
  optimizer: adamw
  weight_decay: 0.1
  actor_lr: 1e-3
  critic_lr: 1e-3
  schedule:
    actor_lr: {to: 0}
    critic_lr: {to: 20%}
preset_cases:
  images:  # frames are large and slow to draw
    steps: 100_000
    algo: {n_envs: 1, updates_per_step: 0.5, warmup_steps: 1000, batch_size: 64, buffer_size: 100_000, actor_lr: 3e-4}
  goal:  # hindsight needs single steps, and a goal is near
    algo: {replay: her, n_step: 1, gamma: 0.98, updates_per_step: 0.25, expectile: 0.5, noise_sigma: 0.3}

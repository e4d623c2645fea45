# A gait needs only a short horizon and takes higher rates; the rest makes slow starts, and running on its back, rarer.
bf16_safe: true
algo:
  actor_lr: 1e-3
  critic_lr: 1e-3
  gamma: 0.98
  warmup_steps: 10_000
  normalize_obs: true
  pre_tanh_penalty: 0.05

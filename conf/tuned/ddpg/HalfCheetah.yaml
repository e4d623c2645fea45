# Needs only higher rates, and a longer warm-up, without which some seeds learn to run on their backs.
bf16_safe: true
algo:
  actor_lr: 1e-3
  critic_lr: 1e-3
  warmup_steps: 10_000

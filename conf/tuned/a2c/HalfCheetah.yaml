# As PPO's preset. With one step per rollout it also needs higher rates, and an entropy bonus only holds it back.
algo:
  normalize_obs: true
  normalize_advantages: true
  gamma: 0.97
  gae_lambda: 0.9
  rollout_steps: 256
  entropy_bonus: 0.0
  actor_lr: 3e-3
  critic_lr: 3e-3
  schedule:
    actor_lr: {to: 0}
    critic_lr: {to: 0}

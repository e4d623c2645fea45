# Longer rollouts lean less on a young critic, and take higher rates. Standardised advantages suit rewards of any size.
algo:
  n_envs: 16
  rollout_steps: 512
  gae_lambda: 0.95
  normalize_obs: true
  normalize_advantages: true
  actor_lr: 1e-3
  critic_lr: 3e-3
preset_cases:
  discrete:  # stale gradients overshoot, and a softmax can stop exploring for good
    algo: {entropy_bonus: 0.05}

# Longer rollouts lean less on a young critic. With one step for each, rates must be higher.
algo:
  n_envs: 16
  rollout_steps: 256
  normalize_obs: true
  normalize_advantages: true
  entropy_bonus: 0.0
  actor_lr: 3e-3
  critic_lr: 3e-3
  schedule:
    actor_lr: {to: 0}
preset_cases:
  discrete:  # a softmax can stop exploring for good
    algo: {entropy_bonus: 0.01}
  images:
    algo: {actor_lr: 7e-4, critic_lr: 7e-4}

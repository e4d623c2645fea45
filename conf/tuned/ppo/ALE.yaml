# The usual settings for Atari: few epochs, a narrow clip, and an entropy bonus.
steps: 10_000_000
eval:
  episodes: 5
algo:
  n_envs: 8
  rollout_steps: 1024
  epochs: 3
  batch_size: 256
  clip: 0.1
  entropy_bonus: 0.01
  actor_lr: 2.5e-4
  critic_lr: 2.5e-4
  schedule:
    actor_lr: {to: 0}
    critic_lr: {to: 0}
    clip: {to: 1%}

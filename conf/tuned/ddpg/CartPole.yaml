# Unpenalised scores grow until their softmax neither explores nor passes a gradient; falling rates stop forgetting.
steps: 50_000
algo:
  hidden: [64, 64]
  critic_lr: 1e-3
  n_step: 5
  pre_tanh_penalty: 0.01
  schedule:
    actor_lr: {to: 0}
    critic_lr: {to: 0}

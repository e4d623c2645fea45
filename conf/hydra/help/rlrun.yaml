app_name: rlrun
header: ""
footer: ""
template: |-
  rlrun trains reinforcement-learning agents.

    rlrun algo=ddpg env=HalfCheetah-v4 [key=value ...]    train
    rlrun -m algo=reinforce,ppo env=CartPole seed=0,1,2   sweep, on all cores
    rlrun -m search=ddpg env=Pendulum                     search hyperparameters
    rlrun resume DIR [key=value ...]                      continue a run or a sweep
    rlrun repeat DIR [key=value ...]                      train again from a run's config
    rlrun ls [DIR...] [--env ID] [--algo NAME] [--tag TAG] [--sort return] [--json]
    rlrun presets [--algo NAME] [--env ID]
    rlrun eval DIR [--episodes N] [--best] [--stochastic] [--watch] [--video FILE] [--dataset FILE] [--json]
    rlrun export DIR [--best] [--out policy.onnx]
    rlrun report DIR... [--by KEY] [--tag train/return] [--x steps|seconds] [--out DIR]
    tensorboard --logdir outputs

  algo: reinforce, ddpg, ddpg_2016, dpg, td3, sac, dqn, nfqca, a2c, a3c, ppo, trpo
  env:  any Gymnasium id, or module:Name for one of your own

  --config-dir DIR adds your own config folder, --cfg job prints the config, and --hydra-help lists Hydra's flags.

  The config, where any key can be set with key=value:

  $CONFIG

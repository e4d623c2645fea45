defaults:
  - hydra/plugins@_global_
  - _self_
  - algo: reinforce
  - env: CartPole
  - tuned: null  # filled in with tuned/<algo>/<environment>.yaml, or general.yaml there
  - experiment: null  # a file in your own config folder
  - search: null

name: null  # for its folder, `rlrun ls` and reports
tags: []
tracker: null  # wandb or mlflow; TensorBoard is always written

seed: 0
steps: 1_000_000  # environment steps, summed over parallel environments, like every interval here
stop_at_return: null  # finish early, at the first evaluation that reaches this
time_limit: null  # save and stop after this long, as in 90s, 30m, 12h or 12:00:00
init_from: null  # a run's folder, or its best.pt: start from those networks and observation statistics
callbacks: []  # subclasses of rlrun.Callback: module.Name, or {_target_: module.Name, argument: value}

tuned: true  # the preset that gets to a high return soonest; samples: that learns most per step; false: as taught
preset: null  # filled in: what the preset changed
preset_cases: {}  # filled in: what else it changes for some kinds of task

device: auto  # cpu, cuda, cuda:N or mps; auto takes a GPU for large networks and for images
precision: auto  # fp32 or bf16; auto takes bf16 where bf16_safe is set and the CPU gains from it
bf16_safe: false  # set by the presets that are shown to learn as well in bf16
compile: auto  # auto compiles unless the run is too short to gain, or there is no C++ compiler
threads: auto  # cores for one run

log_every: 1000  # losses and speed; episodes are logged as they end

env:
  id: null
  kwargs: {}  # for the environment's constructor
  wrappers: []  # class names, or {_target_: ClassName, argument: value}
  max_episode_steps: null  # null: the environment's own limit; with none, 10,000, or 100,000 if its episodes are long
  independent: auto  # whether several instances can run at once; auto tries it out
  action_masks: true  # play only legal actions, where it says which those are
  preprocess: null  # atari or minigrid: that suite's usual wrappers, under yours
  pixels: false  # observe rendered pictures instead of the state
  image_size: 64  # of those pictures
  frame_stack: 3  # frames that the agent sees at once; applies to images only
  action_repeat: 1  # simulator steps per environment step

eval:
  every: auto  # a twentieth of the run, and at least 10,000; 0: only at the end
  episodes: 10
  video_every: 0  # a short clip in TensorBoard; 0: never

checkpoint:
  every: auto  # a tenth of the run, between 10,000 and 100,000; 0: only at the end

hydra:
  run:
    dir: outputs/${hydra.job.name}  # algorithm, environment, time and a random tag
  sweep:
    dir: outputs/${hydra.job.name}
    subdir: ${hydra.job.num}_${hydra.job.override_dirname}  # the swept values

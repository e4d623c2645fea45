# Every combination, as Hydra's basic sweeper makes them, checked first and reported at the end.
_target_: hydra_plugins.rlrun_plugins.GridSweeper
params: null  # sweeps given in YAML, as in {seed: "0,1,2"}

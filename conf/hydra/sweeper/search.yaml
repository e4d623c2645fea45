# Optuna's TPE over `params` and any sweeps on the command line. Needs the search extra.
_target_: hydra_plugins.rlrun_plugins.SearchSweeper
params: null
trials: 24
seeds: 3  # runs per trial, whose mean final return is its score
confirm_seeds: 5  # fresh seeds on which the winner and the starting config are run again
batch: 4  # trials proposed, and run, at a time

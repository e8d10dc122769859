# @package _global_
seed: 1000  # So that the seeds from 0 stay fresh.
seeds: 5

hydra:
  mode: MULTIRUN
  # Hydra's Optuna sweeper, made to resume, to outlive failed trials, and to confirm its winner.
  sweeper:
    _target_: hydra_plugins.rlexp_sweeper.SearchSweeper
    n_trials: 40
    score: final     # A trial's mean over seeds. final: of the last evaluation. area: of all.
    fresh_seeds: 10  # On which the winner is run again.

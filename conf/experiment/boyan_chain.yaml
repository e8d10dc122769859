# @package _global_
# Boyan (2002): LSTD needs far fewer episodes than TD at any step size.
defaults:
  - override /env: boyan_chain
  - _self_

seeds: 20
total_episodes: 200
metrics_episodes: 2
algorithm:
  error_weighting: uniform
network:
  bias: false
report:
  axis: episodes
  log: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: td_prediction,lstd
      algorithm.lr: 0.03,0.1,0.3
      algorithm.refit_period: 1
      algorithm.refit_growth: 0.02

# @package _global_
# S&B figure 9.5: gradient Monte Carlo learns faster on cosines than on powers.
defaults:
  - override /algorithm: mc_prediction
  - override /env: random_walk_1000
  - _self_

seeds: 10
total_steps: 1_000_000
total_episodes: 5000
metrics_episodes: 100
report:
  axis: episodes

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      variant: bases/fourier,bases/polynomial
      network.order: 5,20

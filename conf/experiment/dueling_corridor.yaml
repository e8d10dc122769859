# @package _global_
# Wang et al. (2016), 4.1: with many like actions, one shared value is learned sooner.
defaults:
  - override /algorithm: td_prediction
  - override /env: dueling_corridor
  - override /network: mlp
  - _self_

seeds: 16
total_steps: 100_000
env:
  kwargs: {max_episode_steps: 1}  # Every step is from a uniformly drawn state.
algorithm:
  gamma: 0.9
  optimizer: sgd
  lr: 0.15
  action_values: true
  behaviour: uniform
  error_weighting: uniform
network:
  hidden: [50, 50]
report:
  log: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env.kwargs.actions: 5,10,20
      algorithm.dueling: false,true

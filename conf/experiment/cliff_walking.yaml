# @package _global_
# S&B example 6.6: Q-learning finds the shortest path, and falls off it while it explores.
defaults:
  - override /env: cliff_walking
  - _self_

seeds: 100
total_episodes: 500
algorithm:
  lr: 0.5
  epsilon_start: 0.1
  epsilon_end: 0.1
report:
  metric: train/return
  axis: episodes
  statistic: mean
  floor: -100

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: sarsa,q_learning

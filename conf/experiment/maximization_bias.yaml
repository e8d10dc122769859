# @package _global_
# S&B example 6.7: a maximum over noisy values is too high. This is why Double DQN exists.
defaults:
  - override /env: maximization_bias
  - _self_

seeds: 1000
total_episodes: 300
eval:
  episodes: 0
algorithm:
  lr: 0.1
  epsilon_start: 0.1
  epsilon_end: 0.1
report:
  # An episode takes two steps if it goes left, and one if not.
  metric: train/length
  offset: -1
  title: share of left moves
  axis: episodes
  statistic: mean

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: q_learning,double_q_learning

# @package _global_
defaults:
  - dqn
  - _self_
  - override /buffer: prioritized

algorithm:
  double: true
  dueling: true
  noisy: true
  categorical: true
  n_step: 3

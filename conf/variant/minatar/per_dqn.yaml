# @package _global_
defaults:
  - override /algorithm: per_dqn
  - _self_

algorithm:
  optimizer: centered_rmsprop

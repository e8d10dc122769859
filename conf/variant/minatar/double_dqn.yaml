# @package _global_
defaults:
  - override /algorithm: double_dqn
  - _self_

algorithm:
  optimizer: centered_rmsprop

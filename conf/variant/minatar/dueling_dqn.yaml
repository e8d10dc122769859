# @package _global_
defaults:
  - override /algorithm: dueling_dqn
  - _self_

algorithm:
  optimizer: centered_rmsprop

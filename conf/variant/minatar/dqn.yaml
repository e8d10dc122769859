# @package _global_
defaults:
  - override /algorithm: dqn
  - _self_

algorithm:
  optimizer: centered_rmsprop

# @package _global_
defaults:
  - override /algorithm: rainbow
  - _self_

algorithm:
  n_step: 1

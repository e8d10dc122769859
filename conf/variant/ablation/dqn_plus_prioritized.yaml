# @package _global_
defaults:
  - override /buffer: prioritized
  - _self_

algorithm:
  n_step: 1

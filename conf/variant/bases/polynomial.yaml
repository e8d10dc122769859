# @package _global_
defaults:
  - override /network: polynomial
  - _self_

algorithm:
  lr: 1e-4

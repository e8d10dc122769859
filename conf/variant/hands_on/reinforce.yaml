# @package _global_
defaults:
  - override /algorithm: reinforce
  - _self_

algorithm:
  baseline: false
  lr: 1e-3
  entropy_bonus: 0.0

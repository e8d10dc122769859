# @package _global_
defaults:
  - mc_prediction
  - _self_

algorithm:
  trace_decay: 0.8  # λ

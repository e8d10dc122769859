# @package _global_
defaults:
  - override /network: fourier
  - _self_

algorithm:
  lr: 0.005
  trace_decay: 0.9
  traces: accumulating
network:
  order: 3

# @package _global_
algorithm:
  lr: 0.125
  trace_decay: 0.95
  traces: replacing
network:
  tilings: 8

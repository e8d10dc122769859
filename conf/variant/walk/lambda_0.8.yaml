# @package _global_
algorithm:
  trace_decay: 0.8
  lr: 0.3

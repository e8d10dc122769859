# @package _global_
algorithm:
  trace_decay: 0
  lr: 0.85

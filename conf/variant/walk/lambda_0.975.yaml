# @package _global_
algorithm:
  trace_decay: 0.975
  lr: 0.07

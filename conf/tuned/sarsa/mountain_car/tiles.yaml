# @package _global_
# Every reward is negative, so values of zero are optimistic and explore by themselves.
algorithm:
  gamma: 1.0
  lr: 0.03
  lr_decay: 1.0
  trace_decay: 0.9
  traces: true_online
  epsilon_start: 0.0
  epsilon_end: 0.0

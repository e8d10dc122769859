# @package _global_
# Every reward is negative, so values of zero are optimistic and explore by themselves.
algorithm:
  gamma: 1.0
  lr: 0.06
  lr_decay: 1.0
  epsilon_start: 0.0
  epsilon_end: 0.0

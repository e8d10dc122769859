# @package _global_
# Every reward is negative, so values of zero are optimistic and explore by themselves.
algorithm:
  epsilon_start: 0.0
  epsilon_end: 0.0

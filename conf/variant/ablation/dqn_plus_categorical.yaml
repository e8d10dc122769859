# @package _global_
algorithm:
  categorical: true
  n_step: 1

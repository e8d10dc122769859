# @package _global_
algorithm:
  double: true
  n_step: 1

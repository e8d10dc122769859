# @package _global_
algorithm:
  noisy: true
  n_step: 1

# @package _global_
algorithm:
  gamma: 0.95
  ridge: 10.0

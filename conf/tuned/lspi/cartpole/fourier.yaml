# @package _global_
algorithm:
  gamma: 0.95
  ridge: 0.1
network:
  order: 1

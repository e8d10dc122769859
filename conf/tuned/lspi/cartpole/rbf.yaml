# @package _global_
algorithm:
  gamma: 0.95
  ridge: 1.0
network:
  centres: 3

# @package _global_
algorithm:
  value_max: 0.0

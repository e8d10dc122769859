# @package _global_
algorithm:
  value_min: 0.0

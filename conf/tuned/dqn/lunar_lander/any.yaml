# @package _global_
algorithm:
  value_min: -200.0
  value_max: 200.0

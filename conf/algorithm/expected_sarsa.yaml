# @package _global_
defaults:
  - q_learning
  - _self_

algorithm:
  backup: expected

# @package _global_
defaults:
  - override /algorithm: rainbow
  - _self_

algorithm:
  categorical: false

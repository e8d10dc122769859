# @package _global_
defaults:
  - dqn
  - _self_

algorithm:
  dueling: true

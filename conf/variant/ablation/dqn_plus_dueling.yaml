# @package _global_
algorithm:
  dueling: true
  n_step: 1

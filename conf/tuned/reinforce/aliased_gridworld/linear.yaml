# @package _global_
algorithm:
  lr: 0.03
  baseline_lr: 0.05

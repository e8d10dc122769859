# @package _global_
algorithm:
  lr: 0.1
  baseline_lr: 0.5
  max_grad_norm: null

# @package _global_
algorithm:
  gamma: 1.0
  lr: 5e-3
  baseline_lr: 0.02
  entropy_bonus: 0.15
  max_grad_norm: 1.0

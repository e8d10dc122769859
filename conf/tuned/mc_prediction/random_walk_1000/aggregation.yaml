# @package _global_
algorithm:
  lr: 2e-4
  lr_decay: 1.0

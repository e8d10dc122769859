# @package _global_
algorithm:
  lr: 3e-3
  lr_decay: 1.0

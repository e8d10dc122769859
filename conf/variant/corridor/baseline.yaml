# @package _global_
algorithm:
  lr: 0.001953125  # 2⁻⁹
  baseline_lr: 0.015625  # 2⁻⁶

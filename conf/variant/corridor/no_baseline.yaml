# @package _global_
algorithm:
  baseline: false
  lr: 0.0001220703125  # 2⁻¹³

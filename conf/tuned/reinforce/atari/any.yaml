# @package _global_
# At the general rates a convolutional policy soon stops exploring.
algorithm:
  lr: 1e-4
  baseline_lr: 1e-4
  entropy_bonus: 0.01

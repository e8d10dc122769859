# @package _global_
# At the general rates a convolutional policy soon stops exploring.
algorithm:
  lr: 5e-4
  critic_lr: 1e-3
  entropy_bonus: 0.01

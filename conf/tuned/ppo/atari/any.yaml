# @package _global_
# At the general rates a convolutional policy soon stops exploring.
algorithm:
  lr: 2.5e-4
  critic_lr: 2.5e-4
  epochs: 4
  batch_size: 256
  clip: 0.1
  entropy_bonus: 0.01

# @package _global_
# At the general rates a convolutional policy soon stops exploring.
algorithm:
  epochs: 4
  entropy_bonus: 0.01

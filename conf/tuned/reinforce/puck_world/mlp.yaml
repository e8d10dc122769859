# @package _global_
algorithm:
  lr: 3e-3
  entropy_bonus: 0.1  # Without it, about one seed in eight drifts past the bounds and stays.

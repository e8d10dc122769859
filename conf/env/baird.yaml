# @package _global_
defaults:
  - shared/keys
  - optional /features: linear  # The default network of the incremental methods,
  - optional /basis: linear  # and of least squares.
  - _self_

env:
  id: rlexp/Baird-v0

total_steps: 1000

algorithm:
  gamma: 0.99

# @package _global_
defaults:
  - shared/keys
  - optional /features: tiles  # The default network of the incremental methods,
  - optional /basis: rbf  # and of least squares.
  - _self_

env:
  id: MountainCar-v0

total_steps: 120_000

# @package _global_
defaults:
  - shared/keys
  - optional /features: table  # The default network of the incremental methods,
  - optional /basis: table  # and of least squares.
  - _self_

env:
  id: Taxi-v4

total_steps: 200_000

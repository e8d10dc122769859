# @package _global_
defaults:
  - shared/keys
  - optional /features: linear  # The default network of the incremental methods,
  - optional /basis: linear  # and of least squares.
  - _self_
  - override /neural: minatar_cnn

env:
  id: MinAtar/Breakout-v0

total_steps: 1_000_000

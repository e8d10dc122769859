# @package _global_
defaults:
  - shared/keys
  - optional /features: tiles  # The default network of the incremental methods,
  - optional /basis: fourier  # and of least squares.
  - _self_

env:
  id: Pendulum-v1

total_steps: 200_000

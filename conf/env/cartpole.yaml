# @package _global_
defaults:
  - shared/keys
  - optional /features: tiles  # The default network of the incremental methods,
  - optional /basis: fourier  # and of least squares.
  - _self_

env:
  id: CartPole-v1

total_steps: 100_000

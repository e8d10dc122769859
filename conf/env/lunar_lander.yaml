# @package _global_
defaults:
  - shared/keys
  - optional /features: tiles  # The default network of the incremental methods,
  - optional /basis: fourier  # and of least squares.
  - _self_

env:
  id: LunarLander-v3

total_steps: 300_000

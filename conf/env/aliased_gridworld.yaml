# @package _global_
defaults:
  - shared/keys
  - optional /features: linear  # The default network of the incremental methods,
  - optional /basis: linear  # and of least squares.
  - _self_
  - override /neural: linear

env:
  id: rlexp/AliasedGridworld-v0

total_steps: 50_000

algorithm:
  gamma: 1.0

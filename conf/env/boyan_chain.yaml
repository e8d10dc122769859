# @package _global_
defaults:
  - shared/keys
  - optional /features: linear  # The default network of the incremental methods,
  - optional /basis: linear  # and of least squares.
  - _self_

env:
  id: rlexp/BoyanChain-v0

total_steps: 10_000

algorithm:
  gamma: 1.0

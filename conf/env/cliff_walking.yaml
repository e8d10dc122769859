# @package _global_
defaults:
  - shared/keys
  - optional /features: table  # The default network of the incremental methods,
  - optional /basis: table  # and of least squares.
  - _self_

env:
  id: rlexp/CliffWalking-v0

total_steps: 50_000

algorithm:
  gamma: 1.0

eval:
  max_steps: 200

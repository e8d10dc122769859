# @package _global_
defaults:
  - shared/keys
  - optional /features: aggregation  # The default network of the incremental methods,
  - optional /basis: aggregation  # and of least squares.
  - _self_

env:
  id: rlexp/RandomWalk-v0
  kwargs: {states: 1000, jump: 100}

total_steps: 400_000

algorithm:
  gamma: 1.0

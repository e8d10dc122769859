# @package _global_
defaults:
  - shared/keys
  - optional /features: table  # The default network of the incremental methods,
  - optional /basis: table  # and of least squares.
  - _self_

env:
  id: rlexp/RandomWalk-v0
  kwargs: {states: 19, jump: 1}

total_steps: 50_000

algorithm:
  gamma: 1.0

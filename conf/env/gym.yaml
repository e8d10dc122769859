# @package _global_
# Whatever gymnasium.make(id, **kwargs) or factory(**kwargs) gives.
defaults:
  - shared/keys
  - optional /features: auto  # The default network of the incremental methods,
  - optional /basis: auto  # and of least squares.
  - _self_

env:
  id: null
  compiled: false

total_steps: 100_000

# @package _global_
defaults:
  - shared/keys
  - optional /features: table  # The default network of the incremental methods,
  - optional /basis: table  # and of least squares.
  - _self_

env:
  id: Blackjack-v1

total_steps: 100_000

eval:
  episodes: 500  # One hand says little.

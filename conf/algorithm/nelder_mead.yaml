# @package _global_
defaults:
  - /network: linear
  - optional /family: nelder_mead
  - shared/search
  - _self_

algorithm:
  method:
    _target_: rlexp.search.local.NelderMead
  scale: 1.0   # The edge of a new simplex.
  refresh: 20  # Moves before all vertices play new episodes.

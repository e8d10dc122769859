# @package _global_
defaults:
  - /network: linear
  - optional /family: genetic
  - shared/search
  - _self_

algorithm:
  method:
    _target_: rlexp.search.evolution.Genetic
  population: 16
  elites: 3      # They pass into the next generation unchanged.
  tournament: 3  # A parent is the best of this many.
  scale: 0.5     # The standard deviation of the first generation,
  mutation: 0.2  # and of a mutation.

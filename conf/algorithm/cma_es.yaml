# @package _global_
defaults:
  - /network: linear
  - optional /family: cma_es
  - shared/search
  - _self_

algorithm:
  method:
    _target_: rlexp.search.evolution.CMAES
  population: 12
  scale: 0.5       # The first standard deviation.
  diagonal: false  # Adapt only the variances, which suits networks of many weights.

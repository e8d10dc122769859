# @package _global_
defaults:
  - /network: linear
  - optional /family: cross_entropy
  - shared/search
  - _self_

algorithm:
  method:
    _target_: rlexp.search.evolution.CrossEntropy
  population: 16
  elites: 4   # The Gaussian is fitted to these.
  scale: 0.5  # The first standard deviation.
  noise: 0.2  # A standard deviation added to the fitted one. It falls to 0 by total_steps.

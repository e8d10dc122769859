# @package _global_
normalize_observations: true  # The velocity spans a thirteenth of the position's range.
algorithm:
  gamma: 0.995
  n_step: 8
  lr: 4.6e-3
  target_period: 800
  epsilon_end: 0.007
  epsilon_fraction: 0.12
  value_min: -200.0
  value_max: 0.0

# @package _global_
# Much lasting exploration keeps falls in replay, without which a good policy is forgotten.
algorithm:
  gamma: 0.995
  n_step: 3
  lr: 5e-3
  target_period: 200
  epsilon_end: 0.4
  epsilon_fraction: 0.15
  value_max: 200.0

# @package _global_
defaults:
  - /network: ${features}
  - optional /family: q_learning
  - _self_

algorithm:
  _target_: rlexp.agents.td.TemporalDifference
  backup: greedy
  gamma: 0.99
  lr: null                 # null: one that suits the features, or 1e-3 for a network.
  lr_decay: 0.0            # The share of lr that is gone by total_steps.
  optimizer: null          # adam, rmsprop or sgd. null: sgd on features, and adam on a network.
  epsilon_start: 0.1
  epsilon_end: 0.1
  epsilon_fraction: 0.2    # The share of total_steps over which epsilon moves from start to end.

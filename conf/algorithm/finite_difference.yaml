# @package _global_
defaults:
  - /network: linear
  - optional /family: finite_difference
  - shared/search
  - _self_

algorithm:
  method:
    _target_: rlexp.search.gradients.FiniteDifference
  directions: 4      # Random directions in an estimate. null: each coordinate.
  perturbation: 0.2  # The size of a probe.
  optimizer: adam    # adam, rmsprop or sgd.
  lr: 0.1
  lr_decay: 1.0      # The share of lr that is gone by total_steps. 0: constant.

# @package _global_
defaults:
  - /network: linear
  - optional /family: conjugate_gradient
  - shared/search
  - _self_

algorithm:
  method:
    _target_: rlexp.search.gradients.ConjugateGradient
  directions: null   # Random directions in an estimate. null: each coordinate.
  perturbation: 0.2  # The size of a probe.
  lr: 2.0            # The length of the longest step that a line search tries.
  lr_decay: 0.0      # The share of lr that is gone by total_steps.
  line_steps: 5      # Steps that it tries, each half the one before.

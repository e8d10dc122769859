# @package _global_
defaults:
  - /network: ${neural}
  - optional /family: reinforce
  - shared/policy_gradient
  - _self_

algorithm:
  _target_: rlexp.agents.reinforce.Reinforce
  episodes: 1          # For each update.
  baseline: true       # Subtract a learned state value from each return.
  lr: 6e-3
  baseline_lr: 6e-3
  max_grad_norm: 10.0  # For each seed's gradient. null: no clipping.

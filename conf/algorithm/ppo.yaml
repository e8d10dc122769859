# @package _global_
defaults:
  - /network: ${neural}
  - optional /family: ppo
  - shared/policy_gradient
  - _self_

algorithm:
  _target_: rlexp.agents.ppo.PPO
  rollout: 1024       # Steps between rounds of updates.
  epochs: 10          # Passes over a rollout.
  batch_size: 64
  clip: 0.2
  n_step: null        # The most rewards in an advantage. null: up to the rollout's end.
  trace_decay: 0.95   # λ
  standardize: true
  lr: 1e-3
  critic_lr: 1e-3
  max_grad_norm: 0.5  # For each seed's gradient. null: no clipping.

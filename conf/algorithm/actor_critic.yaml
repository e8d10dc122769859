# @package _global_
defaults:
  - /network: ${neural}
  - optional /family: actor_critic
  - shared/policy_gradient
  - _self_

algorithm:
  _target_: rlexp.agents.actor_critic.ActorCritic
  rollout: 32         # Steps between updates.
  n_step: null        # The most rewards in an advantage. null: up to the rollout's end.
  trace_decay: 0.95   # λ. 1: the plain n-step advantage.
  lr: 2e-3
  critic_lr: 1e-2
  max_grad_norm: 1.0  # For each seed's gradient. null: no clipping.

# @package _global_
defaults:
  - /network: ${features}
  - optional /family: td_prediction
  - _self_

algorithm:
  _target_: rlexp.agents.td.TemporalDifference
  backup: expected
  gamma: 0.99
  lr: null                 # null: one that suits the features, or 1e-3 for a network.
  lr_decay: 0.0            # The share of lr that is gone by total_steps.
  optimizer: null          # adam, rmsprop or sgd. null: sgd on features, and adam on a network.
  trace_decay: 0.0         # λ
  traces: accumulating     # accumulating, replacing or true_online.
  offline: false           # Gather the changes aside, and apply them when the episode ends.
  action_values: false     # Learn Q and not V.
  dueling: false           # With action_values: separate streams for V and the advantages.
  policy: null             # env, uniform or a run's folder. null: the environment's own, or uniform.
  behaviour: null          # The same choices, to learn off-policy. null: follow the policy.
  epsilon: 0.0             # The share of uniformly random actions in the behaviour.
  error_weighting: visits  # visits or uniform: how states count in value_error.

eval:
  episodes: 0

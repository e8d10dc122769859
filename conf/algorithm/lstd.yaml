# @package _global_
defaults:
  - /network: ${basis}
  - optional /family: lstd
  - _self_

algorithm:
  _target_: rlexp.agents.least_squares.LeastSquares
  trace_decay: 0.0         # λ
  ridge: 1e-6              # Added to the matrix's diagonal.
  gamma: 0.99
  capacity: 200_000        # The batch is the newest of at most this many transitions.
  fixed_batch: null        # Gather this many, at random in control, and fit once. null: keep growing.
  refit_period: 100        # The fewest steps between fits,
  refit_growth: 0.1        # or this share of the batch if that is more.
  policy: null             # env, uniform or a run's folder. null: the environment's own, or uniform.
  behaviour: null          # The same choices, to learn off-policy. null: follow the policy.
  epsilon: 0.0             # The share of uniformly random actions in the behaviour.
  error_weighting: visits  # visits or uniform: how states count in value_error.

eval:
  episodes: 0

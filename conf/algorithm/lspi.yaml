# @package _global_
defaults:
  - /network: ${basis}
  - optional /family: lspi
  - _self_

algorithm:
  _target_: rlexp.agents.least_squares.LeastSquares
  iterations: 2            # The most rounds of policy iteration in a fit.
  ridge: 1e-3              # Added to the matrix's diagonal.
  gamma: 0.99
  capacity: 50_000         # The batch is the newest of at most this many transitions.
  fixed_batch: null        # Gather this many, at random in control, and fit once. null: keep growing.
  refit_period: 100        # The fewest steps between fits,
  refit_growth: 0.2        # or this share of the batch if that is more.
  epsilon_start: 0.1
  epsilon_end: 0.1
  epsilon_fraction: 0.2    # The share of total_steps over which epsilon moves from start to end.

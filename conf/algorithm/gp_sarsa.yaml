# @package _global_
defaults:
  - /network: kernel
  - optional /family: gp_sarsa
  - _self_

algorithm:
  _target_: rlexp.agents.gaussian_process.GaussianProcess
  prior_std: 50.0          # Of a value, before any data.
  noise_std: 10.0          # σ
  transitions: stochastic  # stochastic: noise covariance σ²HHᵀ. deterministic: σ²I.
  gamma: 0.99
  capacity: 10_000         # The batch is the newest of at most this many transitions.
  fixed_batch: null        # Gather this many, at random in control, and fit once. null: keep growing.
  refit_period: 100        # The fewest steps between fits,
  refit_growth: 0.1        # or this share of the batch if that is more.
  epsilon_start: 0.1
  epsilon_end: 0.1
  epsilon_fraction: 0.2    # The share of total_steps over which epsilon moves from start to end.

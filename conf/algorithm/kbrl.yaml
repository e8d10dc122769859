# @package _global_
defaults:
  - /network: smoother
  - optional /family: kbrl
  - _self_

algorithm:
  _target_: rlexp.agents.kbrl.KernelBased
  sweeps: 300              # The most sweeps of value iteration in a fit.
  gamma: 0.99
  capacity: 20_000         # The batch is the newest of at most this many transitions.
  fixed_batch: null        # Gather this many, at random in control, and fit once. null: keep growing.
  refit_period: 100        # The fewest steps between fits,
  refit_growth: 0.1        # or this share of the batch if that is more.
  epsilon_start: 0.1
  epsilon_end: 0.1
  epsilon_fraction: 0.2    # The share of total_steps over which epsilon moves from start to end.

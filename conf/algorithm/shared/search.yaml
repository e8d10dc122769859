# @package _global_
algorithm:
  _target_: rlexp.agents.black_box.BlackBox
  method:
    _partial_: true
  gamma: 1.0
  episodes: 1                  # For each candidate. Its score is their mean.
  common_random_numbers: true  # The candidates of a round play the same episodes.
  max_steps: 1000              # Ends an episode of an environment that has no time limit.
  lanes: 64                    # The most episodes that a seed plays at once.
  stochastic: false            # Search among softmax or Gaussian policies.
  initial_std: 1.0             # Of a Gaussian policy, in units where its bounds are ±1.
  initial_probabilities: null  # Of a softmax policy. null: equal.

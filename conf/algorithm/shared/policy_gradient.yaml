# @package _global_
algorithm:
  gamma: 0.99
  discount_gradient: false     # Weigh step t by γ^t, as the exact gradient of the start value does.
  standardize: false           # Give each update's advantages a mean of 0 and a deviation of 1.
  entropy_bonus: 0.0
  initial_std: 1.0             # Of a continuous action, in units where its bounds are ±1.
  initial_probabilities: null  # Of the discrete actions. null: equal.
  reward_rate: 0.1             # How far each update moves a continuing task's average reward.
  optimizer: adam              # adam, rmsprop or sgd.
  lr_decay: 1.0                # The share of the rates that is gone by total_steps. 0: constant.

# @package _global_
algorithm:
  lr: 2e-3
  n_step: 1
  warmup_steps: 500
  train_period: 1
  target_period: 10
  epsilon_start: 0.01
  epsilon_end: 0.01
buffer:
  capacity: 10_000

# @package _global_
# Young and Tian's settings, for a run of a million steps, but with Adam. The 0.01 in their
# centered_rmsprop swamps a categorical head's small gradients, and Rainbow then learns little.
algorithm:
  loss: huber
  lr: 2.5e-4
  lr_decay: 0.0
  batch_size: 32
  warmup_steps: 5000
  train_period: 1
  target_period: 1000
  epsilon_fraction: 0.1
  value_min: 0.0
  value_max: 25.0

# @package _global_
algorithm:
  gamma: 0.995
  n_step: 3
  lr: 1e-3
  batch_size: 128
  target_period: 200
  epsilon_end: 0.02
  epsilon_fraction: 0.1
network:
  hidden: [128, 128]

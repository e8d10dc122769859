# @package _global_
defaults:
  - shared/sweeper
  - _self_
  - override /algorithm: sarsa

hydra:
  sweeper:
    params:
      algorithm.lr: tag(log, interval(1e-3, 0.3))
      algorithm.trace_decay: 0.0, 0.5, 0.8, 0.9, 0.95
      algorithm.lr_decay: 0.0, 1.0
      algorithm.epsilon_end: tag(log, interval(1e-3, 0.2))

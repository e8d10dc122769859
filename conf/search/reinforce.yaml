# @package _global_
defaults:
  - shared/sweeper
  - _self_
  - override /algorithm: reinforce

hydra:
  sweeper:
    params:
      algorithm.lr: tag(log, interval(3e-4, 3e-2))
      algorithm.baseline_lr: tag(log, interval(3e-4, 3e-2))
      algorithm.gamma: 0.98, 0.99, 0.995, 1.0
      algorithm.entropy_bonus: tag(log, interval(1e-4, 0.3))
      algorithm.standardize: false, true

# @package _global_
defaults:
  - shared/sweeper
  - _self_
  - override /algorithm: dqn

hydra:
  sweeper:
    params:
      algorithm.lr: tag(log, interval(2e-4, 1e-2))
      algorithm.gamma: 0.98, 0.99, 0.995
      algorithm.n_step: 1, 3, 5, 8
      algorithm.batch_size: 32, 64, 128
      algorithm.target_period: 50, 100, 200, 400, 800
      algorithm.epsilon_fraction: tag(log, interval(0.02, 0.5))
      algorithm.epsilon_end: tag(log, interval(0.005, 0.5))

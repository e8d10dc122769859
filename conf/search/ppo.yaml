# @package _global_
defaults:
  - shared/sweeper
  - _self_
  - override /algorithm: ppo

hydra:
  sweeper:
    params:
      algorithm.lr: tag(log, interval(1e-4, 5e-3))
      algorithm.critic_lr: tag(log, interval(1e-4, 1e-2))
      algorithm.gamma: 0.9, 0.95, 0.98, 0.99
      algorithm.trace_decay: 0.8, 0.9, 0.95
      algorithm.rollout: 256, 512, 1024, 2048
      algorithm.epochs: 4, 10
      algorithm.entropy_bonus: tag(log, interval(1e-5, 0.03))

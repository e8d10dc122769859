# @package _global_
defaults:
  - shared/sweeper
  - _self_
  - override /algorithm: actor_critic

hydra:
  sweeper:
    params:
      algorithm.lr: tag(log, interval(1e-4, 1e-2))
      algorithm.critic_lr: tag(log, interval(3e-4, 3e-2))
      algorithm.gamma: 0.9, 0.95, 0.98, 0.99
      algorithm.trace_decay: 0.5, 0.8, 0.9, 0.95, 1.0
      algorithm.rollout: 8, 16, 32, 64, 128
      algorithm.entropy_bonus: tag(log, interval(1e-4, 0.1))

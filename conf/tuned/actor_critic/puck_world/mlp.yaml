# @package _global_
algorithm:
  rollout: 128
  lr: 1e-3
  critic_lr: 3e-3

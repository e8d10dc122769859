# @package _global_
# Where two states look alike, the best policy is random, and no ε-greedy one comes near it.
defaults:
  - override /env: aliased_gridworld
  - _self_

seeds: 30
report:
  metric: train/return
  floor: -30

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: reinforce,q_learning,sarsa

# @package _global_
# DQN's variants and REINFORCE on the MinAtar game of env.id, for a million steps each.
# The first four have the RMSProp of the games' authors, and Rainbow has Adam, as in its paper.
defaults:
  - override /env: minatar
  - _self_

seeds: 5
report:
  metric: train/return

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      variant: >-
        minatar/dqn,
        minatar/double_dqn,
        minatar/dueling_dqn,
        minatar/per_dqn,
        minatar/rainbow,
        minatar/reinforce

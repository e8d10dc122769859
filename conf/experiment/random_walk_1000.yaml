# @package _global_
# S&B examples 9.1 and 9.2: ten groups of states. TD settles further from the truth than Monte Carlo.
defaults:
  - override /env: random_walk_1000
  - _self_

seeds: 10
total_steps: 1_000_000
report:
  log: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: mc_prediction,td_prediction,lsmc,lstd
      algorithm.capacity: 1_000_000

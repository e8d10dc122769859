# @package _global_
# S&B figure 11.2: off-policy semi-gradient TD diverges, and on-policy TD does not.
defaults:
  - override /algorithm: td_prediction
  - override /env: baird
  - _self_

seeds: 10
algorithm:
  lr: 0.01
  error_weighting: uniform
network:
  bias: false
  initial: [1, 1, 1, 1, 1, 1, 10, 1]
report:
  log: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm.behaviour: env,null

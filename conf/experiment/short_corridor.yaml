# @package _global_
# S&B figure 13.2: REINFORCE from a policy that nearly always goes left.
defaults:
  - override /algorithm: reinforce
  - override /env: short_corridor
  - _self_

seeds: 100
total_steps: 100_000
total_episodes: 1000
eval:
  episodes: 0
algorithm:
  optimizer: sgd
  lr_decay: 0.0
  max_grad_norm: null
  initial_probabilities: [0.95, 0.05]
network:
  bias: false
report:
  axis: episodes

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      variant: corridor/no_baseline,corridor/baseline

# @package _global_
# S&B figure 12.6: TD(λ) does best at a λ between the ends, each with its best step size.
defaults:
  - override /algorithm: td_prediction
  - override /env: random_walk
  - _self_

seeds: 100
total_episodes: 10
metrics_episodes: 1
algorithm:
  error_weighting: uniform
report:
  axis: episodes
  statistic: mean

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      variant: walk/lambda_0,walk/lambda_0.8,walk/lambda_0.975

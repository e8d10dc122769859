# @package _global_
# Sarsa(λ) from zero weights with no time limit, where optimism alone explores.
defaults:
  - override /algorithm: sarsa
  - override /env: mountain_car
  - _self_

seeds: 100
total_episodes: 50
env:
  kwargs: {max_episode_steps: -1}
eval:
  episodes: 0
algorithm:
  gamma: 1.0
  lr_decay: 0.0
  epsilon_start: 0.0
  epsilon_end: 0.0
report:
  metric: train/length
  axis: episodes
  statistic: mean
  log: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      variant: car/tiles,car/fourier

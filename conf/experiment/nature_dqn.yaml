# @package _global_
# Mnih et al. (2015), on the game of env.id.
defaults:
  - override /env: atari
  - _self_

total_steps: 50_000_000
env:
  kwargs: {repeat_action_probability: 0.0}  # Sticky actions came later.
eval:
  period: 250_000
  episodes: 30
  max_steps: 4500  # Five minutes of play.
algorithm:
  gamma: 0.99
  loss: huber
  optimizer: nature_rmsprop
  lr: 2.5e-4
  lr_decay: 0.0
  batch_size: 32
  warmup_steps: 50_000
  train_period: 4
  target_period: 10_000
  epsilon_start: 1.0
  epsilon_end: 0.1
  epsilon_fraction: 0.02  # A million steps.
  eval_epsilon: 0.05
buffer:
  capacity: 1_000_000

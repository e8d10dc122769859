# @package _global_
# The usual settings with Adam. experiment=nature_dqn has the paper's.
algorithm:
  loss: huber
  lr: 1e-4
  lr_decay: 0.0
  batch_size: 32
  warmup_steps: 20_000
  target_period: 1000
  epsilon_end: 0.01
  epsilon_fraction: 0.1
  eval_epsilon: 0.01  # Without it, a greedy agent can wait for ever to serve.
  value_min: -10.0
  value_max: 10.0
buffer:
  capacity: 1_000_000

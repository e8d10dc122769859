# @package _global_
# Values of zero are optimistic and explore by themselves, but only under a basis fine enough to
# leave unvisited states alone. Orders up to 15 settle for a longer path.
algorithm:
  gamma: 1.0
  lr: 0.02
  lr_decay: 1.0
  trace_decay: 0.95
  traces: true_online
  epsilon_start: 0.0
  epsilon_end: 0.0
network:
  order: 40

# @package _global_
defaults:
  - lstd
  - _self_

algorithm:
  trace_decay: 1.0  # LSTD(1) is the least-squares fit to the returns.

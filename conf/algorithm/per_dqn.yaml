# @package _global_
defaults:
  - dqn
  - override /buffer: prioritized

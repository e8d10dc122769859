# @package _global_
defaults:
  - override /algorithm: rainbow
  - override /buffer: uniform

# @package _global_
defaults:
  - override /algorithm: rainbow

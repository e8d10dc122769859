# @package _global_
defaults:
  - override /network: fourier
  - _self_

algorithm:
  lr: 5e-5
network:
  scale_steps: false

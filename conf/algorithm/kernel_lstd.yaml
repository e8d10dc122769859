# @package _global_
defaults:
  - lstd
  - override /network: kernel

# @package _global_
defaults:
  - lspi
  - override /network: kernel

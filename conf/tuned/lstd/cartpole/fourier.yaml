# @package _global_
network:
  order: 2

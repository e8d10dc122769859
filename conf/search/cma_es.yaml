# @package _global_
defaults:
  - shared/sweeper
  - _self_
  - override /algorithm: cma_es

hydra:
  sweeper:
    params:
      algorithm.population: 6, 12, 24, 48
      algorithm.scale: tag(log, interval(0.05, 2.0))
      algorithm.episodes: 1, 2, 4

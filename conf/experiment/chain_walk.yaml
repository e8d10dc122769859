# @package _global_
# Lagoudakis and Parr (2003): LSPI on the basis 1, s, s² finds the policy R R L L.
defaults:
  - override /algorithm: lspi
  - override /env: chain_walk
  - _self_

seeds: 10
total_steps: 2000
algorithm:
  epsilon_start: 1.0
  epsilon_end: 1.0
  iterations: 10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      network: polynomial,table

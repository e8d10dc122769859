# @package _global_
# A continuing task with continuous actions, judged by its reward per step.
defaults:
  - override /env: puck_world
  - _self_

seeds: 10

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algorithm: reinforce,actor_critic,cma_es

# @package _global_
defaults:
  - /network: linear
  - optional /family: hill_climbing
  - shared/search
  - _self_

algorithm:
  method:
    _target_: rlexp.search.local.HillClimbing
  neighbours: 4
  scale: 0.5        # The standard deviation of a step at the start,
  final_scale: 0.1  # and at total_steps.

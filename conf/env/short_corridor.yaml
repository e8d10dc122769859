# @package _global_
defaults:
  - optional /features: linear  # The default network of the incremental methods,
  - optional /basis: linear  # and of least squares.
  - _self_
  - override /neural: linear

env:
  _target_: rlexp.envs.build.build_env
  id: rlexp/ShortCorridor-v0
  kwargs: {}
  compiled: true

total_steps: 50_000

algorithm:
  gamma: 1.0

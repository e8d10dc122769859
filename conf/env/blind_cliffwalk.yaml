# @package _global_
defaults:
  - optional /features: table  # The default network of the incremental methods,
  - optional /basis: table  # and of least squares.
  - _self_

env:
  _target_: rlexp.envs.build.build_env
  id: rlexp/BlindCliffwalk-v0
  kwargs: {}
  compiled: true

total_steps: 50_000

algorithm:
  gamma: 0.9

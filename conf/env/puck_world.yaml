# @package _global_
defaults:
  - optional /features: tiles  # The default network of the incremental methods,
  - optional /basis: fourier  # and of least squares.
  - _self_

env:
  _target_: rlexp.envs.build.build_env
  id: rlexp/PuckWorld-v0
  kwargs: {}
  compiled: true

total_steps: 200_000
objective: average_reward

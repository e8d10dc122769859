# @package _global_
env:
  _target_: rlexp.envs.build.build_env
  id: Acrobot-v1
  kwargs: {}
  compiled: true

total_steps: 100_000

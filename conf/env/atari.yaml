# @package _global_
defaults:
  - shared/keys
  - optional /features: nature_cnn  # The default network of the incremental methods,
  - optional /basis: linear  # and of least squares.
  - _self_
  - override /neural: nature_cnn

env:
  id: ALE/Pong-v5
  kwargs: {frameskip: 1}  # The preprocessing repeats actions, since it needs the last two frames.
  wrappers:
    - {_target_: gymnasium.wrappers.AtariPreprocessing, noop_max: 30, frame_skip: 4}
    - {_target_: gymnasium.wrappers.FrameStackObservation, stack_size: 4}
  clip_rewards: true
  life_ends_episode: true

total_steps: 10_000_000

eval:
  max_steps: 27_000  # Half an hour of play.

# @package _global_
env:
  _target_: rlexp.envs.build.build_env
  id: null
  factory: null             # In place of an id: module.function, which makes the environment.
  kwargs: {}
  wrappers: []              # From the innermost, each as {_target_: module.Name, argument: value}.
  compiled: true            # Use rlexp's own dynamics where they are the same.
  channels: null            # Of an image: first or last. null: its shorter end, or last if equal.
  clip_rewards: false       # The learner sees rewards within ±1. Reports keep the true ones.
  life_ends_episode: false  # The learner takes a fall of info["lives"] as termination.

_target_: rlexp.replay.uniform.UniformReplay
capacity: 100_000

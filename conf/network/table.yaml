_target_: rlexp.features.sparse.table
initial: 0.0  # Each weight's first value.

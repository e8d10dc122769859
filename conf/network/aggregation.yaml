_target_: rlexp.features.sparse.aggregation
groups: 10  # Along each entry of the observation.
initial: 0.0  # Each weight's first value.
low: null   # A list with a number for each entry of the observation. null: the environment's.
high: null

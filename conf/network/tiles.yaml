_target_: rlexp.features.sparse.tiles
tilings: 8
tiles: null  # Along each entry. null: 8, or fewer beyond four entries.
initial: 0.0  # Each weight's first value.
low: null   # A list with a number for each entry of the observation. null: the environment's.
high: null

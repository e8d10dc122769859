_target_: rlexp.features.bases.rbf
centres: null  # Along each entry. null: the most, up to 10, that give at most 256 features.
width: 0.6     # The standard deviation, in spacings of the grid.
low: null   # A list with a number for each entry of the observation. null: the environment's.
high: null

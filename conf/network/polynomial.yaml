_target_: rlexp.features.bases.polynomial
order: 2
low: null   # A list with a number for each entry of the observation. null: the environment's.
high: null

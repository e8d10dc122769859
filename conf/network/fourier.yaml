_target_: rlexp.features.bases.fourier
order: null        # null: the highest, up to 7, that gives at most 256 features.
scale_steps: true  # Divide each feature's step by the length of its frequency.
low: null   # A list with a number for each entry of the observation. null: the environment's.
high: null

# A table for discrete observations, and else the default Fourier basis.
_target_: rlexp.features.bases.automatic
low: null   # A list with a number for each entry of the observation. null: the environment's.
high: null

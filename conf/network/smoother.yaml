# The kernel average of kbrl.
_target_: rlexp.features.dictionary.Smoother
kernel: gaussian  # gaussian, laplacian or matern (ν = 3/2).
bandwidth: null   # With each entry scaled to [0, 1]. null: one at which `capacity` covers all.
prior: 1e-6       # The weight of a value of zero in each average.
capacity: 400     # The transitions kept for each action.
low: null   # A list with a number for each entry of the observation. null: the environment's.
high: null

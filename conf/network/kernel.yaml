_target_: rlexp.features.dictionary.Dictionary
kernel: gaussian  # gaussian, laplacian or matern (ν = 3/2).
bandwidth: null   # With each entry scaled to [0, 1]. null: one at which `capacity` covers all.
threshold: 0.1    # The novelty that an observation needs to join the dictionary.
capacity: 128     # The dictionary stops growing here.
low: null   # A list with a number for each entry of the observation. null: the environment's.
high: null

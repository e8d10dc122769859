# The observation itself as features, with discrete entries one-hot.
_target_: rlexp.features.sparse.Raw
bias: true
initial: 0.0  # Each weight's first value, or a list with one for each feature.

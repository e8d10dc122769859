# Mnih et al. (2015).
_target_: rlexp.networks.modules.cnn
convolutions: [[32, 8, 4], [64, 4, 2], [64, 3, 1]]  # Each is its filters, side and stride.
hidden: [512]

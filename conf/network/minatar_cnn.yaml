# Young and Tian (2019).
_target_: rlexp.networks.modules.cnn
convolutions: [[16, 3, 1]]  # Each is its filters, side and stride.
hidden: [128]

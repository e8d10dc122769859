_target_: rlexp.networks.modules.mlp
hidden: [64, 64]
activation: relu  # relu or tanh.

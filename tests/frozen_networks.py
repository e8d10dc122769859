"""Networks with a frozen encoder, whose initial tensors are the same for every seed."""

import torch
from torch import nn


def build_encoder(inputs, width=16):
    encoder = nn.Sequential(
        nn.Linear(inputs, width), nn.BatchNorm1d(width), nn.Dropout(0.5), nn.Tanh()
    )
    with torch.no_grad():
        encoder[0].weight.copy_(torch.arange(float(width * inputs)).view(width, inputs).sin())
        encoder[0].bias.fill_(0.25)
    return encoder


def build_frozen_encoder(inputs, outputs, requires_grad=False, training=False, flat=False):
    """A trainable head on the encoder. With `flat`, their layers are in one `nn.Sequential`."""
    encoder = build_encoder(inputs).requires_grad_(requires_grad).train(training)
    return nn.Sequential(*(encoder if flat else [encoder]), nn.Linear(16, outputs))

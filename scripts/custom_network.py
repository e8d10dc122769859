"""The benchmark's `small` network as a user might write it, which no kernel recognises."""

import torch
from torch import nn


class Dense(nn.Module):
    def __init__(self, inputs: int, outputs: int, width: int = 64) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, width)
        self.second = nn.Linear(width, width)
        self.last = nn.Linear(width, outputs)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.last(self.second(self.first(observations).relu()).relu())

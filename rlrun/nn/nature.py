"""The encoder of Mnih et al. 2015, for Atari."""

import torch
from torch import Tensor, nn


class Nature(nn.Sequential):
    def __init__(self, shapes: tuple[int, int, int], features: int = 512) -> None:
        super().__init__()
        for inputs, outputs, size, stride in (shapes[0], 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1):
            self.extend(nn.Sequential(nn.Conv2d(inputs, outputs, size, stride), nn.ReLU()))
        self.append(nn.Flatten())
        self.extend(nn.Sequential(nn.Linear(self(torch.zeros(1, *shapes)).shape[1], features), nn.ReLU()))

    def forward(self, image: Tensor) -> Tensor:
        return super().forward(image.contiguous(memory_format=torch.channels_last))  # quicker for convolutions

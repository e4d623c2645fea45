"""The encoder of Mnih et al. 2015, for Atari."""

import torch
from torch import Tensor, nn


class Nature(nn.Module):
    def __init__(self, shapes: tuple[int, int, int], features: int = 512) -> None:
        super().__init__()
        self.convolutions = nn.Sequential()
        for inputs, outputs, size, stride in (shapes[0], 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1):
            self.convolutions.extend(nn.Sequential(nn.Conv2d(inputs, outputs, size, stride), nn.ReLU()))
        self.project = nn.Linear(self.convolutions(torch.zeros(1, *shapes)).numel(), features)

    def forward(self, image: Tensor) -> Tensor:
        # With channels last, convolutions are quicker, and flattening in that order copies nothing.
        maps = self.convolutions(image.contiguous(memory_format=torch.channels_last))
        return self.project(maps.permute(0, 2, 3, 1).flatten(1)).relu()

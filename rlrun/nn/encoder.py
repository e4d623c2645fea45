"""From observations to the feature vector that actors and critics read."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from rlrun.nn.random import Random
from rlrun.nn.shapes import Obs, ObsShape, Piece
from rlrun.nn.step import map_leaves

IMAGE_FEATURES = 64


class Moments(nn.Module):
    """A running mean and variance. They change only in `update`, so evaluation leaves them frozen."""

    mean: Tensor
    var: Tensor
    count: Tensor

    def __init__(self, *shape: int, floor: float = 0.0) -> None:
        """`floor` is the least deviation to divide by, so that a feature that barely moves is not blown up."""
        super().__init__()
        self.floor, self.frozen = floor, False
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("var", torch.ones(shape))
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))

    def update(self, rows: Tensor) -> None:
        if self.frozen:
            return
        self.count += len(rows)
        share = len(rows) / self.count
        mean = rows.mean(0)
        delta = mean - self.mean
        self.var.copy_((1 - share) * (self.var + share * delta**2) + share * (rows - mean).square().mean(0))
        self.mean += share * delta

    def forward(self, x: Tensor) -> Tensor:
        return ((x - self.mean) * (self.var + 1e-8).clamp(min=self.floor**2).rsqrt()).clamp(-10, 10)

    def magnitude(self) -> Tensor:
        """The root of the mean square."""
        return (self.var + self.mean**2 + 1e-8).sqrt()


class Encoder(nn.Module):
    """Vectors pass through, normalised if asked; images go through a small convolutional network."""

    def __init__(self, shape: ObsShape, normalizer: Moments | None) -> None:
        super().__init__()
        self.normalizer = normalizer
        self.size = shape.features
        if shape.image:
            channels, height, width = shape.image
            self.convolutions = nn.Sequential(
                nn.Conv2d(channels * shape.frames, 16, 4, stride=4),
                nn.ReLU(),
                nn.Conv2d(16, 32, 3, stride=2, padding=1),
                nn.ReLU(),
                nn.Conv2d(32, 32, 3, padding=1),
                nn.ReLU(),
                nn.Flatten(),
            )
            flat = self.convolutions(torch.zeros(1, channels * shape.frames, height, width)).shape[1]
            self.project = nn.Sequential(nn.Linear(flat, IMAGE_FEATURES), nn.LayerNorm(IMAGE_FEATURES), nn.Tanh())
            self.size += IMAGE_FEATURES

    def forward(self, obs: Obs) -> Tensor:
        parts = []
        if "vector" in obs:
            parts.append(self.normalizer(obs["vector"]) if self.normalizer else obs["vector"])
        if "image" in obs:
            parts.append(self.project(self.convolutions(obs["image"] / 255 - 0.5)))
        return join(parts)


class CustomEncoder(Encoder):
    """Gives a user's network the observation as its space has it: in its shapes, and a Dict's parts by name.

    All is float32. Choices are one-hot, and images are [frames * channels, height, width], from 0 to 1.
    """

    def __init__(self, shape: ObsShape, normalizer: Moments | None, make: Callable[[Any], nn.Module]) -> None:
        nn.Module.__init__(self)
        self.shape, self.normalizer = shape, normalizer
        self.net = make(map_leaves(lambda piece: tuple(self._cut(self.example(), piece).shape[1:]), shape.pieces))

    def example(self) -> Obs:
        channels, *size = self.shape.image or (0, 0, 0)
        image = torch.zeros(2, channels * self.shape.frames, *size, dtype=torch.uint8)
        return {"vector": torch.zeros(2, self.shape.features), "image": image}

    def forward(self, obs: Obs) -> Tensor:
        if self.normalizer:
            obs = {**obs, "vector": self.normalizer(obs["vector"])}
        return self.net(map_leaves(lambda piece: self._cut(obs, piece), self.shape.pieces))

    def _cut(self, obs: Obs, piece: Piece) -> Tensor:
        if piece.key == "vector":
            return obs["vector"][:, piece.start : piece.start + math.prod(piece.shape)].reshape(-1, *piece.shape)
        frames = obs["image"].unflatten(1, (self.shape.frames, -1))
        return frames[:, :, piece.start : piece.start + piece.shape[0]].flatten(1, 2) / 255


def join(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, -1)


def random_shift(obs: Obs, pixels: int, random: Random) -> Obs:
    """Move each image by up to `pixels` each way, repeating its edge (Kostrikov et al. 2021)."""
    if "image" not in obs or not pixels:
        return obs
    image = obs["image"]
    shifts = (random.uniform(2, len(image), 1) * (2 * pixels + 1)).long() - pixels
    for dim, shift in zip((2, 3), shifts, strict=True):
        size = image.shape[dim]
        index = (torch.arange(size, device=image.device) + shift).clamp(0, size - 1)
        image = image.gather(dim, (index[:, None, :, None] if dim == 2 else index[:, None, None, :]).expand_as(image))
    return {**obs, "image": image}

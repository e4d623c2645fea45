"""Exploration noise for deterministic actors."""

import torch
from torch import Tensor, nn

from rlrun.nn.encoder import join
from rlrun.nn.random import Random
from rlrun.nn.shapes import ActionShape


class Noise(nn.Module):
    """An Ornstein-Uhlenbeck process per environment: x <- (1 - theta) * x + sigma * N(0, 1).

    With theta = 1 it has no memory, which is Gaussian noise.
    """

    x: Tensor

    def __init__(self, n_envs: int, size: int) -> None:
        super().__init__()
        self.register_buffer("x", torch.zeros(n_envs, size))

    def forward(self, sigma: Tensor, theta: Tensor | float, random: Random) -> Tensor:
        if self.x.numel():
            self.x.mul_(1 - theta).add_(sigma * random.normal(*self.x.shape))
        return self.x

    def reset(self, env: int) -> None:
        self.x[env] = 0


def smoothed(
    action: Tensor, sigma: Tensor | None, clip: Tensor | float, random: Random, shape: ActionShape | None = None
) -> Tensor:
    """A target action with clipped Gaussian noise, so that narrow peaks of Q are not exploited.

    The shares of each choice in `shape` stay positive, and sum to 1.
    """
    if sigma is None:
        return action
    noisy = action + (sigma * random.normal(*action.shape)).clamp(-clip, clip)  # type: ignore[arg-type]
    values, choices = shape.split(noisy) if shape else (noisy, [])
    shares = [block.clamp(min=1e-6) for block in choices]
    return join(([] if values is None else [values.clamp(-1, 1)]) + [x / x.sum(-1, keepdim=True) for x in shares])

"""Exploration noise for deterministic actors."""

import torch
from torch import Tensor, nn

from rlrun.nn.random import Random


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


def smoothed(action: Tensor, sigma: Tensor | None, clip: Tensor | float, random: Random) -> Tensor:
    """A target action with clipped Gaussian noise, so that narrow peaks of Q are not exploited."""
    if sigma is None:
        return action
    return (action + (sigma * random.normal(*action.shape)).clamp(-clip, clip)).clamp(-1, 1)  # type: ignore[arg-type]

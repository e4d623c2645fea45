"""A run's own random numbers, for use inside tensor steps."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

Draw = tuple[str, tuple[int, ...]]  # a method of numpy's Generator, and a shape


class Random:
    """Draws on the host, so that eager, compiled, stacked and resumed runs see the same numbers.

    While the engine traces a step it sets `source`, which turns each draw into an input of the graph.
    """

    def __init__(self, seed: np.random.SeedSequence) -> None:
        self.generator = np.random.default_rng(seed)
        self.device = torch.device("cpu")
        self.source: Callable[[Draw], Tensor] | None = None

    def normal(self, *shape: int) -> Tensor:
        return self._draw("standard_normal", shape)

    def uniform(self, *shape: int) -> Tensor:
        """In [0, 1)."""
        return self._draw("random", shape)

    def gumbel(self, *shape: int) -> Tensor:
        """The argmax of logits plus this is a sample of their softmax."""
        return -self._draw("standard_exponential", shape).clamp(min=1e-20).log()

    def _draw(self, kind: str, shape: tuple[int, ...]) -> Tensor:
        if self.source:
            return self.source((kind, shape))
        return self.draw(kind, shape)

    def draw(self, kind: str, shape: tuple[int, ...]) -> Tensor:
        return torch.from_numpy(getattr(self.generator, kind)(shape, dtype=np.float32)).to(self.device)

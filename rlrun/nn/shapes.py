"""What networks need to know about an environment's observations and actions."""

import math
from dataclasses import dataclass

from torch import Tensor

# "vector": float32 [batch, features]; "image": uint8 [batch, frames * channels, height, width].
Obs = dict[str, Tensor]


@dataclass(frozen=True)
class ObsShape:
    features: int
    image: tuple[int, int, int] | None = None  # of one frame
    frames: int = 1

    @property
    def nbytes(self) -> int:
        return 4 * self.features + (self.frames * math.prod(self.image) if self.image else 0)


@dataclass(frozen=True)
class ActionShape:
    """An action is one vector: the continuous values, then a block per discrete choice, whose largest entry wins.

    Continuous values are in the policy's units, where -1 and 1 are the environment's bounds.
    """

    continuous: int
    choices: tuple[int, ...] = ()
    bounded: bool = True

    @property
    def size(self) -> int:
        return self.continuous + sum(self.choices)

    def split(self, x: Tensor) -> tuple[Tensor | None, list[Tensor]]:
        """The continuous part, if there is one, and the block of each choice."""
        sizes = [self.continuous, *self.choices] if self.continuous else list(self.choices)
        parts = [x] if len(sizes) == 1 else list(x.split(sizes, -1))
        return (parts[0], parts[1:]) if self.continuous else (None, parts)

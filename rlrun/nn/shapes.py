"""What networks need to know about an environment's observations and actions."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor  # a process that only steps environments does not load torch

# "vector": float32 [batch, features]; "image": uint8 [batch, frames * channels, height, width];
# "mask": bool [batch, choices], true for those that are legal.
Obs = dict[str, "Tensor"]


@dataclass(frozen=True)
class Piece:
    """Where one leaf of the observation space lies: among the features, or among the channels of a frame."""

    key: str  # "vector" or "image"
    start: int
    shape: tuple[int, ...]


@dataclass(frozen=True)
class ObsShape:
    features: int
    image: tuple[int, int, int] | None = None  # of one frame
    frames: int = 1
    pieces: Any = field(default=None, compare=False, repr=False)  # in dicts and tuples, as the space has them
    choices: int = 0  # that a mask covers, if the environment has one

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

    def split(self, x: "Tensor") -> tuple["Tensor | None", list["Tensor"]]:
        """The continuous part, if there is one, and the block of each choice."""
        sizes = [self.continuous, *self.choices] if self.continuous else list(self.choices)
        parts = [x] if len(sizes) == 1 else list(x.split(sizes, -1))
        return (parts[0], parts[1:]) if self.continuous else (None, parts)

"""Prioritised replay, in its proportional form (Schaul et al. 2016)."""

from typing import Any

import numpy as np

from rlrun.config.rules import apply_rule, number
from rlrun.experience.replay import Replay
from rlrun.experience.timestep import Weighted

FRESHNESS = 64  # the chances are renewed each time that one transition in this many has been drawn


class Prioritized(Replay):
    """Draws in proportion to |error| ** alpha, and weighs each row by its chance ** -beta, which rises to 1.

    A running sum that is renewed now and then takes the place of the usual tree, which is slow in Python. The weights
    go by the chances that were really used.
    """

    def __init__(self, *args: Any, steps: int, alpha: float = 0.6, beta: float = 0.4, **kwargs: Any) -> None:
        super().__init__(*args, steps=steps, **kwargs)
        self.alpha, self.beta = (
            apply_rule(f"algo.replay.{k}", number(0, 1), x) for k, x in [("alpha", alpha), ("beta", beta)]
        )
        self.steps, self.drawn = steps, np.zeros(0, int)
        self.columns["priority"] = ((), np.float32)
        self.own |= set(vars(self))
        self.sums, self.first, self.credit = np.zeros(1), 0, 0  # `first` is the transition that the sums start at
        self.highest = 0.0  # what a new transition gets; 0 until there has been an error

    def sample(self, batch_size: int, generator: np.random.Generator) -> Any:
        if self.credit <= 0 or self.oldest - self.first >= len(self.sums) - 1:
            table, start = self.tables["priority"], self.oldest % self.capacity
            parts = [np.zeros(1), table[start : start + len(self)], table[: max(0, start + len(self) - self.capacity)]]
            self.sums, self.first, self.credit = np.concatenate(parts).cumsum(), self.oldest, len(self) // FRESHNESS
        self.credit -= batch_size
        gone, total = self.sums[self.oldest - self.first], self.sums[-1]
        points = gone + (np.arange(batch_size) + generator.random(batch_size)) * ((total - gone) / batch_size)
        found = np.minimum(self.sums.searchsorted(points, "right"), len(self.sums) - 1)
        chance = np.maximum(self.sums[found] - self.sums[found - 1], 1e-12)
        self.drawn = found + (self.first - 1)
        weight = (chance.min() / chance) ** (self.beta + (1 - self.beta) * min(1, self.newest / self.steps))
        return Weighted(*self.rows(self.drawn - self.oldest), weight.astype(np.float32))

    def reprioritize(self, errors: np.ndarray) -> None:
        """Of the latest batch."""
        priority = (errors + 1e-6) ** self.alpha
        if not self.highest:
            self.tables["priority"][: self.newest] = priority.max()
        self.highest = max(self.highest, float(priority.max()))
        self.tables["priority"][self.drawn % self.capacity] = priority

    def _add_transition(self, *transition: Any) -> None:  # type: ignore[override]
        self.tables["priority"][self.newest % self.capacity] = self.highest or 1
        super()._add_transition(*transition)

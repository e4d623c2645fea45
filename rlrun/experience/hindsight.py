"""Hindsight replay, with goals from the future (Andrychowicz et al. 2017)."""

import math
from typing import Any

import numpy as np

from rlrun.config.rules import apply_rule, number
from rlrun.errors import ConfigError
from rlrun.experience.replay import Replay
from rlrun.experience.timestep import Timestep, Transitions
from rlrun.nn.shapes import ObsShape

SPARE = 12  # batches drawn for each, to find goals that were not met already


class Hindsight(Replay):
    """In a `share` of each batch, the goal becomes one that was achieved then or later in the same episode.

    Where most episodes leave an object lying, most such goals were met before the step, and teach nothing. Up to
    `unmet` of those rows are then swapped for ones whose goal was still to be reached.

    Each step adds one transition for each environment, so an episode's lie `n_envs` apart.
    """

    judge: Any  # an envs.goals.Judge, which the run provides

    def __init__(self, obs: ObsShape, *args: Any, share: float = 0.8, unmet: float = 0.0, **kwargs: Any) -> None:
        super().__init__(obs, *args, **kwargs)
        if self.n_step != 1:
            raise ConfigError("it needs algo.n_step=1, as the steps between did not aim at the new goal.")
        self.share, self.n_envs = apply_rule("algo.replay.share", number(0, 1), share), len(self.windows)
        self.unmet = apply_rule("algo.replay.unmet", number(0, 1), unmet)
        self.obs, self.judge = obs, None
        self.columns["last"] = ((), np.int64)  # the transition that ended its episode; -1 until one has
        self.own |= set(vars(self))
        self.began = list(range(self.n_envs))  # the first transition of each episode in progress

    def add(self, step: Timestep) -> None:
        super().add(step)
        self.tables["last"][np.arange(self.newest - self.n_envs, self.newest) % self.capacity] = -1
        for env, done in enumerate(step.done):
            if done:
                self._close(env)

    def end_episode(self, env: int) -> None:
        super().end_episode(env)
        self._close(env)

    def sample(self, batch_size: int, generator: np.random.Generator) -> Transitions:
        picked, n = self.pick(batch_size, generator), round(self.share * batch_size)
        if not n:
            return self.rows(picked)
        goal = self._later_goals(picked[:n], generator)
        if self.unmet:
            spare = self.pick(SPARE * batch_size, generator)
            goals = self._later_goals(spare, generator)
            before = self.judge("reward", self._achieved(spare + self.oldest, 0), goals)
            found = np.flatnonzero(before < self.judge("reward", goals, goals))[: round(self.unmet * n)]
            picked[: len(found)], goal[: len(found)] = spare[found], goals[found]

        batch = self.rows(picked)
        achieved, desired = (self._columns_of(key) for key in ("achieved_goal", "desired_goal"))
        reached, wanted = batch.next_obs["vector"][:n, achieved], batch.next_obs["vector"][:n, desired]
        batch.reward[:n] = self.judge("reward", reached, goal)
        if (ends := self.judge("terminated", reached, goal)) is not None:
            failed = batch.discount[:n] == 0
            if failed.any():  # an end that did not come from the old goal stays one
                failed &= self.judge("terminated", reached, wanted) == 0
            batch.discount[:n] = self.gamma * ~(failed | (ends != 0))
        batch.obs["vector"][:n, desired] = batch.next_obs["vector"][:n, desired] = goal
        return batch

    def _later_goals(self, picked: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        own = picked + self.oldest
        last = self.tables["last"][own % self.capacity]
        ahead = (np.where(last < 0, self.newest - 1, last) - own) // self.n_envs
        return self._achieved(own + self.n_envs * (generator.random(len(own)) * (ahead + 1)).astype(np.int64), 1)

    def _achieved(self, transitions: np.ndarray, end: int) -> np.ndarray:
        """Before them if `end` is 0, and after them if it is 1."""
        rows = self.tables["ends"][transitions % self.capacity, end] % self.capacity
        return self.tables["vector"][rows, self._columns_of("achieved_goal")]

    def _columns_of(self, key: str) -> slice:
        piece = self.obs.pieces[key]
        return slice(piece.start, piece.start + math.prod(piece.shape))

    def _close(self, env: int) -> None:
        episode = np.arange(self.began[env], self.newest, self.n_envs)
        self.tables["last"][episode[episode >= self.oldest] % self.capacity] = self.newest - self.n_envs + env
        self.began[env] = self.newest + env

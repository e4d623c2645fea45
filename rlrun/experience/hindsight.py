"""Hindsight replay, with goals from the future (Andrychowicz et al. 2017)."""

import math
from typing import Any

import numpy as np

from rlrun.config.rules import apply_rule, number
from rlrun.errors import ConfigError
from rlrun.experience.replay import Replay
from rlrun.experience.timestep import Timestep, Transitions
from rlrun.nn.shapes import ObsShape


class Hindsight(Replay):
    """In a `share` of each batch, the goal becomes one that was achieved then or later in the same episode.

    Each step adds one transition for each environment, so an episode's lie `n_envs` apart.
    """

    judge: Any  # an envs.goals.Judge, which the run provides

    def __init__(self, obs: ObsShape, *args: Any, share: float = 0.8, **kwargs: Any) -> None:
        super().__init__(obs, *args, **kwargs)
        if self.n_step != 1:
            raise ConfigError("it needs algo.n_step=1, as the steps between did not aim at the new goal.")
        self.share, self.n_envs = apply_rule("algo.replay.share", number(0, 1), share), len(self.windows)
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
        picked = self.pick(batch_size, generator)
        batch, n = self.rows(picked), round(self.share * batch_size)
        if not n:
            return batch
        achieved, desired = (self._columns_of(key) for key in ("achieved_goal", "desired_goal"))
        own = picked[:n] + self.oldest
        last = self.tables["last"][own % self.capacity]
        ahead = (np.where(last < 0, self.newest - 1, last) - own) // self.n_envs
        later = own + self.n_envs * (generator.random(n) * (ahead + 1)).astype(np.int64)
        goal = self.tables["vector"][self.tables["ends"][later % self.capacity, 1] % self.capacity, achieved]

        reached, wanted = batch.next_obs["vector"][:n, achieved], batch.next_obs["vector"][:n, desired]
        batch.reward[:n] = self.judge("reward", reached, goal)
        if (ends := self.judge("terminated", reached, goal)) is not None:
            failed = batch.discount[:n] == 0
            if failed.any():  # an end that did not come from the old goal stays one
                failed &= self.judge("terminated", reached, wanted) == 0
            batch.discount[:n] = self.gamma * ~(failed | (ends != 0))
        batch.obs["vector"][:n, desired] = batch.next_obs["vector"][:n, desired] = goal
        return batch

    def _columns_of(self, key: str) -> slice:
        piece = self.obs.pieces[key]
        return slice(piece.start, piece.start + math.prod(piece.shape))

    def _close(self, env: int) -> None:
        episode = np.arange(self.began[env], self.newest, self.n_envs)
        self.tables["last"][episode[episode >= self.oldest] % self.capacity] = self.newest - self.n_envs + env
        self.began[env] = self.newest + env

"""A trained policy, ready to use with no environment at hand."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.config.schema import check
from rlrun.envs.make import Env, EnvFunction, Recipe
from rlrun.envs.spaces import Spaces
from rlrun.runs import checkpoint
from rlrun.runs.origin import Origin
from rlrun.training.build import build_agent


class Policy:
    """Raw observations in, actions valid for `env.step` out.

    A policy that stacks frames or repeats actions has a memory: call `reset` when an episode begins.
    """

    def __init__(self, folder: Path, best: bool = False) -> None:
        path = checkpoint.path_in(folder, best)
        saved = checkpoint.load(path, lazily=True)  # the buffer stays on the disk
        self.config, self.steps, self.spaces = check(saved["config"]), saved["steps"], Spaces(saved["spaces"])
        self.origin, self.code = Origin.read(path.parent, strict=False), saved.get("code", {})
        with ExitStack() as stack:
            self.agent = self.origin.attempt(stack, lambda: build_agent(self.config, self.spaces))
        checkpoint.load_into(self.agent, saved, learner=False)
        self.agent.eval()
        self.reset()

    def reset(self) -> None:
        self.age = np.zeros(0, int)  # steps into each row's episode
        self.obs: Any = None
        self.drawn = np.zeros(0)

    def make_env(self, function: EnvFunction | None = None) -> Env:
        """The environment of training, with its wrappers and pixels. Repeating actions is left to the policy."""
        with ExitStack() as stack:
            return self.origin.attempt(stack, Recipe(self.config.env.changed({"action_repeat": 1}), function))

    def __call__(self, observation: Any) -> Any:
        """Takes one observation, or a batch of them."""
        parts, batched = self._batch(observation)
        actions = self.spaces.actions.for_envs(self.agent.decide(self._see(parts, False)))
        return actions if batched else actions[0]

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[np.ndarray, None]:
        """Stable-Baselines3's protocol. Unless `deterministic`, it samples actions as in training."""
        parts, batched = self._batch(observation)
        obs = self._see(parts, False if episode_start is None else episode_start)
        actions = np.asarray(
            self.spaces.actions.for_envs(self.agent.decide(obs) if deterministic else self._sample(obs))
        )
        return actions if batched else actions[0], None

    def _batch(self, observation: Any) -> tuple[list[np.ndarray], bool]:
        observations, parts = self.spaces.observations, []
        for part, (_, leaf) in zip(observations.split(observation), observations.leaves, strict=True):
            array, shape = np.asarray(part, leaf["dtype"]), tuple(leaf["shape"])
            if shape not in (array.shape, array.shape[1:]):
                raise ValueError(f"The policy takes observations of shape {shape}, not {array.shape}.")
            parts.append(array.reshape(-1, *shape))
        return parts, array.shape != shape

    def _sample(self, obs: Any) -> np.ndarray:
        """An agent explores in n_envs rows at a time."""
        rows, n = len(self.age), self.agent.n_envs
        for row in np.flatnonzero(self.age[:n] == 1):
            self.agent.begin_episode(int(row))
        groups = [np.arange(start, start + n) % rows for start in range(0, rows, n)]
        drawn = np.concatenate(
            [self.agent.explore({key: x[group] for key, x in obs.items()}).numpy() for group in groups]
        )[:rows]
        if (held := (self.age - 1) % self.config.env.action_repeat > 0).any() and len(self.drawn) == rows:
            drawn[held] = self.drawn[held]
        self.drawn = drawn
        return drawn

    def _see(self, parts: list[np.ndarray], first: Any) -> Any:
        observations = self.spaces.observations
        if len(self.age) != len(parts[0]):
            self.age, self.obs = np.zeros(len(parts[0]), int), None
        self.age[np.broadcast_to(np.asarray(first, bool), self.age.shape)] = 0
        obs = observations.stack(self.obs, observations.encode(parts), self.age == 0)
        # While an action is repeated, the policy goes on seeing what it chose that action from.
        if (held := self.age % self.config.env.action_repeat > 0).any():
            for key, rows in obs.items():
                rows[held] = self.obs[key][held]
        self.obs, self.age = obs, self.age + 1
        return obs

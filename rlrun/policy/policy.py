"""A trained policy, ready to use with no environment at hand."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlrun.config.schema import check
from rlrun.envs.make import Env, EnvFunction, Recipe
from rlrun.envs.masks import PLACES, flat_mask
from rlrun.envs.spaces import Spaces, parts_of
from rlrun.errors import Error
from rlrun.runs import checkpoint
from rlrun.runs.origin import Origin
from rlrun.system.seeds import stream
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

    def seed(self, seed: int) -> None:
        """For the actions that it samples."""
        self.agent.random.generator = np.random.default_rng(stream(seed, "agent"))

    def __call__(self, observation: Any, action_masks: Any = None) -> Any:
        """Takes one observation, or a batch of them."""
        parts, batched = self._batch(observation, action_masks)
        actions = self.spaces.actions.for_envs(self.agent.decide(self._see(parts, False)))
        return actions if batched else actions[0]

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, None]:
        """Stable-Baselines3's protocol. Unless `deterministic`, it samples actions as in training."""
        parts, batched = self._batch(observation, action_masks)
        obs = self._see(parts, False if episode_start is None else episode_start)
        actions = np.asarray(
            self.spaces.actions.for_envs(self.agent.decide(obs) if deterministic else self._sample(obs))
        )
        return actions if batched else actions[0], None

    def q(self, observation: Any, action: Any) -> Any:
        """Q(s, a), for an action as `env.step` takes it: a float, or for a batch an array."""
        choices = self.spaces.observations.shape.choices
        obs, rows, batched = self._glance(observation, np.ones(choices) if choices else None)
        leaves = self.spaces.actions.leaves
        if batched and isinstance(action, list) and "shape" not in self.spaces.actions.spec:  # as a call returns them
            given = list(zip(*(parts_of(row, leaves) for row in action), strict=True))
        else:
            given = parts_of(action, leaves)
        parts = [np.asarray(part, float) for part in given]
        for part, (_, leaf) in zip(parts, leaves, strict=True):
            if part.size != rows * math.prod(leaf["shape"]):
                raise ValueError(
                    f"q takes an action of shape {tuple(leaf['shape'])} for each observation, not {part.shape}."
                )
        action = self.spaces.actions.encode([part.reshape(rows, -1) for part in parts])
        return self._ask(self.agent.action_value, "Q(s, a)", batched, obs, action)

    def value(self, observation: Any, action_masks: Any = None) -> Any:
        """V(s), or where the algorithm learns Q, that of the policy's action."""
        obs, _, batched = self._glance(observation, action_masks)
        return self._ask(self.agent.state_value, "V(s)", batched, obs)

    def _ask(self, method: Callable[..., Any], what: str, batched: bool, *arguments: Any) -> Any:
        try:
            with torch.no_grad():
                values = method(*self.agent.tensors(arguments)).numpy()
        except NotImplementedError:
            raise Error(f"This run of {self.config.algo.name} has not learned {what}.") from None
        return values if batched else float(values[0])

    def _glance(self, observation: Any, action_masks: Any) -> tuple[Any, int, bool]:
        """As the next call would see it, after the frames so far, which it leaves as they are."""
        parts, batched = self._batch(observation, action_masks)
        observations, rows = self.spaces.observations, len(parts[0])
        before = self.obs if len(self.age) == rows else None
        now = observations.encode(parts)
        if before and "image" in now and np.array_equal(before["image"][:, -now["image"].shape[1] :], now["image"]):
            return now | {"image": before["image"]}, rows, batched  # the policy has just been called with it
        return observations.stack(before, now, False), rows, batched

    def _batch(self, observation: Any, action_masks: Any) -> tuple[list[np.ndarray], bool]:
        observations, parts = self.spaces.observations, []
        for part, (_, leaf) in zip(parts_of(observation, observations.leaves), observations.leaves, strict=True):
            array, shape = np.asarray(part, leaf["dtype"]), tuple(leaf["shape"])
            if shape not in (array.shape, array.shape[1:]):
                raise ValueError(f"The policy takes observations of shape {shape}, not {array.shape}.")
            parts.append(array.reshape(-1, *shape))
        if observations.inputs != observations.leaves:
            if action_masks is None:
                raise ValueError(
                    f"The policy learned with a mask. Pass it: action_masks={PLACES[observations.mask or '']}"
                )
            n = observations.shape.choices
            parts.append(np.broadcast_to(flat_mask(action_masks).reshape(-1, n), (len(parts[0]), n)))
        elif action_masks is not None and not observations.mask:
            raise ValueError("The policy learned with no mask, and cannot honour one.")
        return parts, array.shape != shape

    def _sample(self, obs: Any) -> np.ndarray:
        rows, n = len(self.age), self.agent.n_envs
        for row in np.flatnonzero(self.age[:n] == 1):
            self.agent.begin_episode(int(row))
        drawn = self.agent.draw(obs)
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

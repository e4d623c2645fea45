"""A trained policy, ready to use with no environment at hand."""

from pathlib import Path
from typing import Any

import numpy as np

from rlrun.build import build_agent
from rlrun.envs.make import Env, EnvFunction, make_env
from rlrun.envs.spaces import Spaces
from rlrun.errors import ConfigError
from rlrun.evaluation import act
from rlrun.runs import checkpoint
from rlrun.runs.folder import BEST, CHECKPOINT, SWEEP


class Policy:
    """Raw observations in, actions valid for `env.step` out. Deterministic.

    A policy that stacks frames or repeats actions has a memory: call `reset` when an episode begins.
    """

    def __init__(self, folder: Path, best: bool = False) -> None:
        if (folder / SWEEP).exists():
            raise ConfigError(f"{folder} is a sweep. Name one of the runs in it.")
        saved = checkpoint.load(folder / (BEST if best else CHECKPOINT), lazily=True)  # the buffer stays on the disk
        self.config, self.steps, self.spaces = saved["config"], saved["steps"], Spaces(saved["spaces"])
        self.agent = build_agent(self.config, self.spaces)
        self.agent.load_state_dict(saved["weights"])
        self.reset()

    def reset(self) -> None:
        self.age = np.zeros(0, int)  # steps into each row's episode
        self.obs: Any = None

    def make_env(self, function: EnvFunction | None = None) -> Env:
        """The environment of training, with its wrappers and pixels. Repeating actions is left to the policy."""
        return make_env(self.config["env"] | {"action_repeat": 1}, function)

    def __call__(self, observation: Any) -> Any:
        """Takes one observation, or a batch of them."""
        parts, batched = self._batch(observation)
        actions = self.spaces.actions.for_envs(self._act(parts, False))
        return actions if batched else actions[0]

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[np.ndarray, None]:
        """Stable-Baselines3's protocol."""
        parts, batched = self._batch(observation)
        actions = np.asarray(
            self.spaces.actions.for_envs(self._act(parts, False if episode_start is None else episode_start))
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

    def _act(self, parts: list[np.ndarray], first: Any) -> np.ndarray:
        observations = self.spaces.observations
        if len(self.age) != len(parts[0]):
            self.age, self.obs = np.zeros(len(parts[0]), int), None
        self.age[np.broadcast_to(np.asarray(first, bool), self.age.shape)] = 0
        obs = observations.stack(self.obs, observations.encode(parts), self.age == 0)
        # While an action is repeated, the policy goes on seeing what it chose that action from.
        if (held := self.age % self.config["env"]["action_repeat"] > 0).any():
            for key, rows in obs.items():
                rows[held] = self.obs[key][held]
        self.obs, self.age = obs, self.age + 1
        return act(self.agent, obs)

"""Steps several environments together, and can bring them back to the middle of their episodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlrun.envs.make import Env
from rlrun.envs.spaces import Spaces
from rlrun.errors import ConfigError, NotFinite
from rlrun.experience.timestep import Arrays, Timestep


@dataclass
class Episode:
    """Its seed and its actions are enough to play it again."""

    env: int
    seed: int
    total: float = 0.0
    actions: list[np.ndarray] = field(default_factory=list)
    infos: list[dict[str, Any]] = field(default_factory=list)


class Envs:
    """An environment resets in the step that ends its episode, so every row of a Timestep is a real transition."""

    obs: Arrays

    def __init__(self, envs: Sequence[Env], spaces: Spaces) -> None:
        self.envs, self.observations, self.actions = envs, spaces.observations, spaces.actions
        leaves = [leaf for _, leaf in self.observations.leaves]
        # Observations are copied in here at once, since an environment may reuse its array.
        self.raw = [np.zeros((len(envs), *leaf["shape"]), leaf["dtype"]) for leaf in leaves]
        self.plain = self.observations.leaves[0][0] == ()
        self.finished: list[Episode] = []

    def reset(self, seeds: Sequence[np.random.SeedSequence]) -> None:
        self.generators = [np.random.default_rng(seed) for seed in seeds]
        self.episodes = [self._begin(i) for i in range(len(self.envs))]
        self.obs = self._encode(None, True)

    def step(self, action: np.ndarray, active: list[bool]) -> Timestep:
        """Afterwards, `finished` holds the episodes that this step ended."""
        if not _finite(action):
            raise NotFinite("the policy's action is not finite")
        n = len(active)
        reward, terminated, done = [0.0] * n, [False] * n, [False] * n
        env_actions = self.actions.for_envs(action)
        for i in range(n):
            if active[i]:
                reward[i], terminated[i], done[i] = self._advance(i, action[i], env_actions[i])
        if not math.isfinite(sum(reward)):
            raise NotFinite("the environment's reward is not finite")
        timestep = Timestep(self.obs, action, reward, self._encode(self.obs, [False] * n), terminated, done, active)
        self.obs, self.finished = timestep.next_obs, []
        if True in done:
            for i in np.flatnonzero(done).tolist():
                if self.envs[i].has_wrapper_attr("raw_return"):
                    self.episodes[i].total = self.envs[i].get_wrapper_attr("raw_return")
                self.finished.append(self.episodes[i])
                self.episodes[i] = self._begin(i)
            self.obs = self._encode(timestep.obs, done)
        return timestep

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def snapshot(self) -> dict[str, Any]:
        return {
            "generators": [generator.bit_generator.state for generator in self.generators],
            "episodes": [[episode.seed, episode.total, np.array(episode.actions)] for episode in self.episodes],
            "raw": self.raw,
            "obs": self.obs,
        }

    def restore(self, state: dict[str, Any]) -> list[int]:
        """Replay each episode so far. Returns the environments that did not arrive where they were, and restarted."""
        self.obs, restarted = state["obs"], []
        for i, (seed, total, actions) in enumerate(state["episodes"]):
            self.generators[i].bit_generator.state = state["generators"][i]
            self.episodes[i] = self._begin(i, seed)
            ended = any(self._advance(i, action, self.actions.for_envs(action[None])[0])[2] for action in actions)
            same = all(np.array_equal(now[i], then[i]) for now, then in zip(self.raw, state["raw"], strict=True))
            if ended or not same or self.episodes[i].total != total:
                restarted.append(i)
                self.episodes[i] = self._begin(i)
        fresh = self._encode(None, True)
        self.obs = {key: rows.copy() for key, rows in self.obs.items()}
        for key, rows in self.obs.items():
            rows[restarted] = fresh[key][restarted]
        return restarted

    def _begin(self, i: int, seed: int | None = None) -> Episode:
        episode = Episode(i, int(self.generators[i].integers(2**31)) if seed is None else seed)
        result = self.envs[i].reset(seed=episode.seed)
        try:
            observation, _ = result
            self._store(i, observation)
        except (ValueError, TypeError, KeyError) as error:
            raise ConfigError(f"reset() must return (observation, info), matching observation_space: {error}") from None
        return episode

    def _advance(self, i: int, action: np.ndarray, env_action: Any) -> tuple[float, bool, bool]:
        observation, reward, terminated, truncated, info = self.envs[i].step(env_action)
        self._store(i, observation)
        reward = reward.item() if isinstance(reward, np.ndarray) else float(reward)
        episode = self.episodes[i]
        episode.total += reward
        episode.actions.append(action)
        if info:
            episode.infos.append(info.copy())
        return reward, bool(terminated), bool(terminated or truncated)

    def _store(self, i: int, observation: Any) -> None:
        if self.plain:
            self.raw[0][i] = observation
        else:
            for rows, part in zip(self.raw, self.observations.split(observation), strict=True):
                rows[i] = part

    def _encode(self, before: Arrays | None, first: Any) -> Arrays:
        obs = self.observations.encode(self.raw)
        if "vector" in obs and not _finite(obs["vector"]):
            raise NotFinite("the environment's observation is not finite")
        return self.observations.stack(before, obs, first)


def _finite(x: np.ndarray) -> bool:
    # The first test is the quicker, but large values overflow it.
    return math.isfinite(np.vdot(x, x)) or bool(np.isfinite(x).all())

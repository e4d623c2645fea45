"""Steps several environments together, and can bring them back to the middle of their episodes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from rlrun.envs.make import Env
from rlrun.envs.simulators import Helper, Simulators
from rlrun.envs.spaces import Spaces
from rlrun.errors import NotFinite
from rlrun.experience.timestep import Arrays, Timestep

IDLE = 0.0, False, False


@dataclass
class Episode:
    """Its seed and its actions are enough to play it again."""

    env: int
    seed: int
    total: float = 0.0
    actions: list[np.ndarray] = field(default_factory=list)  # of all environments, at each of its steps
    info: dict[str, float] = field(default_factory=dict)  # filled in when it ends


class Envs:
    """An environment resets in the step that ends its episode, so every row of a Timestep is a real transition."""

    obs: Arrays

    def __init__(self, envs: Sequence[Env], spaces: Spaces) -> None:
        self.envs, self.observations, self.actions = envs, spaces.observations, spaces.actions
        self.simulators = Simulators(envs, spaces.observations)
        self.owners: list[Simulators | Helper] = [self.simulators] * len(envs)
        self.helpers: list[Helper] = []
        self.own_rows = range(len(envs))
        self.shaped = envs[0].has_wrapper_attr("raw_return")
        self.finished: list[Episode] = []

    def reset(self, seeds: Sequence[np.random.SeedSequence]) -> None:
        self.generators = [np.random.default_rng(seed) for seed in seeds]
        self.episodes = [Episode(i, 0) for i in range(len(self.envs))]
        for i in range(len(self.envs)):
            self._begin(i)
        self.obs = self._encode(None, True)

    def share(self, helpers: int) -> None:
        """From now on, other processes step equal shares of the environments. No result changes."""
        edges = [math.ceil(len(self.envs) * i / (helpers + 1)) for i in range(1, helpers + 2)]
        self.own_rows = range(edges[0])
        for start, stop in pairwise(edges):
            self.helpers.append(Helper(self.simulators, slice(start, stop)))
            self.owners[start:stop] = [self.helpers[-1]] * (stop - start)

    def step(self, action: np.ndarray, active: list[bool]) -> Timestep:
        """Afterwards, `finished` holds the episodes that this step ended."""
        if not _finite(action):
            raise NotFinite("the policy's action is not finite")
        env_actions, step = self.actions.for_envs(action), self.simulators.step
        for helper in self.helpers:
            helper.begin_step(env_actions, active)
        outcomes = [step(i, env_actions[i]) if active[i] else IDLE for i in self.own_rows]
        for helper in self.helpers:
            outcomes += helper.end_step()
        reward, terminated, done = map(list, zip(*outcomes, strict=True))
        if not math.isfinite(sum(reward)):
            raise NotFinite("the environment's reward is not finite")
        for episode, gained, playing in zip(self.episodes, reward, active, strict=True):
            if playing:
                episode.total += gained
                episode.actions.append(action)

        timestep = Timestep(self.obs, action, reward, self._encode(self.obs, False), terminated, done, active)
        self.obs, self.finished = timestep.next_obs, []
        if True in done:
            self.finished = [self._begin(i) for i, ended in enumerate(done) if ended]
            self.obs = self._encode(timestep.obs, done)
        return timestep

    def close(self) -> None:
        for helper in self.helpers:
            helper.close()
        for env in self.envs:
            env.close()

    def snapshot(self) -> dict[str, Any]:
        return {
            "generators": [generator.bit_generator.state for generator in self.generators],
            "episodes": [[e.seed, e.total, np.array([rows[e.env] for rows in e.actions])] for e in self.episodes],
            "raw": self.simulators.raw,
            "obs": self.obs,
        }

    def restore(self, state: dict[str, Any]) -> list[int]:
        """Replay each episode so far. Returns the environments that did not arrive where they were, and restarted."""
        restarted = []
        for i, (seed, total, actions) in enumerate(state["episodes"]):
            self.generators[i].bit_generator.state = state["generators"][i]
            self._begin(i, seed)
            episode, done = self.episodes[i], False
            for action in actions:
                reward, _, done = self.simulators.step(i, self.actions.for_envs(action[None])[0])
                episode.total += reward
                episode.actions.append(np.broadcast_to(action, (len(self.envs), len(action))))
                if done:
                    break
            same = all(
                np.array_equal(now[i], then[i]) for now, then in zip(self.simulators.raw, state["raw"], strict=True)
            )
            if done or not same or episode.total != total:
                restarted.append(i)
                self._begin(i)
        fresh = self._encode(None, True)
        self.obs = {key: rows.copy() for key, rows in state["obs"].items()}
        for key, rows in self.obs.items():
            rows[restarted] = fresh[key][restarted]
        return restarted

    def _begin(self, i: int, seed: int | None = None) -> Episode:
        """Returns the episode that this ends."""
        ended = self.episodes[i]
        if self.shaped:
            ended.total = self.envs[i].get_wrapper_attr("raw_return")
        self.episodes[i] = Episode(i, int(self.generators[i].integers(2**31)) if seed is None else seed)
        ended.info = self.owners[i].reset(i, self.episodes[i].seed)
        return ended

    def _encode(self, before: Arrays | None, first: Any) -> Arrays:
        obs = self.observations.encode(self.simulators.raw)
        if "vector" in obs and not _finite(obs["vector"]):
            raise NotFinite("the environment's observation is not finite")
        return self.observations.stack(before, obs, first)


def _finite(x: np.ndarray) -> bool:
    # The first test is the quicker, but large values overflow it.
    return math.isfinite(np.vdot(x, x)) or bool(np.isfinite(x).all())

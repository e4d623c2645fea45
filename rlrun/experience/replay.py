"""Uniform replay with n-step returns, which stores each observation, and each frame, once."""

from typing import Any

import numpy as np

from rlrun.experience.timestep import Arrays, Timestep, Transitions
from rlrun.nn.shapes import ObsShape
from rlrun.system import attributes

CHUNK_BYTES = 64 << 20


class Replay:
    """Two rings: observations, and transitions that refer to them by number.

    It holds the last `size` observations. An episode of T steps has T + 1 of them.
    """

    def __init__(
        self, obs: ObsShape, actions: int, *, size: int, steps: int, n_envs: int, n_step: int, gamma: float
    ) -> None:
        self.n_step, self.gamma, self.frames = n_step, gamma, obs.frames
        # Room for the observations that unfinished n-step windows and frame stacks still refer to.
        margin = 2 * n_envs * (n_step + obs.frames + 1)
        # A step adds two observations at most. Rows that are never written take no memory.
        self.size = min(size, 2 * (steps + n_envs)) + margin
        self.capacity = self.size + margin
        self.columns: dict[str, tuple[tuple[int, ...], type]] = {
            "outcome": ((actions + 2,), np.float32),  # action, reward, discount
            "ends": ((2,), np.int64),  # the numbers of a transition's two observations
        }
        if obs.features:
            self.columns["vector"] = ((obs.features,), np.float32)
        if obs.image:
            self.columns["image"] = (obs.image, np.uint8)
            self.columns["previous"] = ((), np.int64)  # the frame before; itself at an episode's start
        if obs.choices:
            self.columns["mask"] = ((obs.choices,), np.bool_)
        row_bytes = sum(int(np.prod(shape)) * np.dtype(dtype).itemsize for shape, dtype in self.columns.values())
        self.nbytes = min(size, steps) * row_bytes
        self.tables: Arrays = {}
        self.observations = self.oldest = self.newest = 0
        self.current = [-1] * n_envs  # each environment's latest observation; -1 between episodes
        self.windows: list[list[list[Any]]] = [[] for _ in range(n_envs)]  # [observation, action, reward, discount]
        self.own = {"own", *vars(self)}  # what a subclass adds to these is saved for it

    def allocate(self) -> None:
        self.tables = {name: np.zeros((self.capacity, *shape), dtype) for name, (shape, dtype) in self.columns.items()}

    def __len__(self) -> int:
        return self.newest - self.oldest

    def add(self, step: Timestep) -> None:
        for env, window in enumerate(self.windows):
            start = self.current[env]
            if start < 0:
                start = self._add_observation(step.obs, env, self.observations)
            end = self._add_observation(step.next_obs, env, start)
            window.append([start, step.action[env], 0.0, 1.0])
            for pending in window:
                pending[2] += pending[3] * step.reward[env]
                pending[3] *= 0.0 if step.terminated[env] else self.gamma
            while window and (step.done[env] or len(window) == self.n_step):
                self._add_transition(end, *window.pop(0))
            self.current[env] = -1 if step.done[env] else end
        ends = self.tables["ends"]
        while len(self) and ends[self.oldest % self.capacity, 0] < self.observations - self.size:
            self.oldest += 1

    def end_episode(self, env: int) -> None:
        """Treat the episode as cut off after its latest step."""
        while self.windows[env]:
            self._add_transition(self.current[env], *self.windows[env].pop(0))
        self.current[env] = -1

    def pick(self, batch_size: int, generator: np.random.Generator) -> np.ndarray:
        """Which transitions to learn from: 0 is the oldest, and len(self) - 1 the newest."""
        return (generator.random(batch_size) * len(self)).astype(np.int64)

    def sample(self, batch_size: int, generator: np.random.Generator) -> Transitions:
        return self.rows(self.pick(batch_size, generator))

    def rows(self, picked: np.ndarray) -> Transitions:
        rows = (picked + self.oldest) % self.capacity
        outcome = self.tables["outcome"].take(rows, 0)
        ends = self.tables["ends"].take(rows, 0).T % self.capacity
        obs: Arrays = {}
        next_obs: Arrays = {}
        for key in "vector", "mask":
            if key in self.tables:
                obs[key], next_obs[key] = self.tables[key].take(ends, 0)
        if "image" in self.tables:
            frames = [ends]
            for _ in range(self.frames - 1):
                frames.insert(0, self.tables["previous"][frames[0]] % self.capacity)
            images = self.tables["image"].take(np.stack(frames, -1), 0)
            obs["image"], next_obs["image"] = images.reshape(2, len(rows), -1, *images.shape[-2:])
        return Transitions(obs, outcome[:, :-2], outcome[:, -2], outcome[:, -1], next_obs)

    def rewards(self) -> np.ndarray:
        """Of all transitions, in no order."""
        return self.tables["outcome"][: self.newest, -2]

    def _add_observation(self, obs: Arrays, env: int, previous: int) -> int:
        row = self.observations % self.capacity
        if "vector" in obs:
            self.tables["vector"][row] = obs["vector"][env]
        if "mask" in obs:
            self.tables["mask"][row] = obs["mask"][env]
        if "image" in obs:
            self.tables["image"][row] = obs["image"][env, -self.tables["image"].shape[1] :]
            self.tables["previous"][row] = previous
        self.observations += 1
        return self.observations - 1

    def _add_transition(self, end: int, start: int, action: np.ndarray, reward: float, discount: float) -> None:
        row = self.newest % self.capacity
        outcome = self.tables["outcome"][row]
        outcome[:-2], outcome[-2], outcome[-1] = action, reward, discount
        self.tables["ends"][row] = start, end
        self.newest += 1

    def snapshot(self) -> dict[str, Any]:
        """Tables are given as views, in chunks that `restore` frees one by one: neither needs a second copy."""
        tables = {}
        for name, table in self.tables.items():
            used = table[: self.observations]
            tables[name] = np.array_split(used, 1 + used.nbytes // CHUNK_BYTES)
        counters = [self.observations, self.oldest, self.newest]
        state = {"tables": tables, "counters": counters, "current": self.current, "windows": self.windows}
        return state | {"attributes": attributes.Capture(self, self.own).saved}

    def restore(self, state: dict[str, Any]) -> None:
        attributes.restore(self, state["attributes"])
        self.observations, self.oldest, self.newest = state["counters"]
        self.current, self.windows = state["current"], state["windows"]
        for name, chunks in state["tables"].items():
            row = 0
            while chunks:
                chunk = chunks.pop(0)
                self.tables[name][row : row + len(chunk)] = chunk
                row += len(chunk)

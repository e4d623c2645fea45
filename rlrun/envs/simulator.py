"""One instance of an environment: checked, given its own global generators, and able to play its episodes again."""

import copy
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.envs.contract import NUMBER, observation_part, reset_result, step_result
from rlrun.envs.make import Env, Recipe, layers
from rlrun.envs.masks import read_mask
from rlrun.envs.memory import Changes, Memory
from rlrun.envs.spaces import Spaces
from rlrun.envs.wrappers import RawReward
from rlrun.system.seeds import OwnGlobals, seed_globals

Outcome = tuple[float, bool, bool]  # reward, terminated, done


@dataclass
class Ending:
    """Of the episode that a reset ended."""

    info: dict[str, float]  # the mean and the last value of each number in its infos
    raw_return: float | None  # if wrappers may have changed the rewards
    memory: Changes | None  # from which the next episodes can be played again, if it was taken


def new_rows(spaces: Spaces, n: int) -> list[np.ndarray]:
    """Room for the observations of n environments, an array per leaf."""
    return [np.zeros((n, *leaf["shape"]), leaf["dtype"]) for _, leaf in spaces.observations.inputs]


class Simulator:
    def __init__(
        self, recipe: Recipe, spaces: Spaces, rows: Sequence[np.ndarray], row: int, seed: int, env: Env | None = None
    ) -> None:
        """Observations are copied into `rows` at once, since an environment may reuse its array."""
        self.recipe, self.spaces, self.seed = recipe, spaces, seed
        self.slots, self.leaves = [array[row, ...] for array in rows], spaces.observations.leaves
        self.own_globals = None if recipe.copied is None else OwnGlobals(recipe.copied)
        self.isolated: Any = self.own_globals or nullcontext()
        (path, leaf), self.slot = self.leaves[0], self.slots[0]
        # An array of these types needs no closer look.
        kinds = [np.float32, np.float64] if self.slot.dtype.kind == "f" else [self.slot.dtype]
        self.sound = [] if path or "n" in leaf else [np.dtype(kind) for kind in kinds]
        self.shape, self.mask = self.slot.shape, spaces.observations.mask
        self.tape: list[list[Any]] | None = None  # if given a list, it adds each step, with the next observation last
        self.info: dict[str, Any] = {}  # the latest
        self._adopt(env)

    def _adopt(self, env: Env | None) -> None:
        with self.isolated:
            self._seed_globals(self.seed)
            self.env = env or self.recipe()
        self.memory, self.infos = Memory(self.env), list[dict[str, Any]]()
        self.raw = next((layer for layer in layers(self.env) if isinstance(layer, RawReward)), None)

    def reset(self, seed: int) -> Ending:
        summary = {}
        for key, numbers in _numbers(self.infos).items():
            summary[f"info/{key}"], summary[f"info_last/{key}"] = sum(numbers) / len(numbers), numbers[-1]
        if "info_last/is_success" in summary:
            summary["train/success"] = float(bool(self.info.get("is_success")))
        ending = Ending(summary, self.raw.raw_return if self.raw else None, self.memory.changes(at_leisure=True))
        with self.isolated:
            self._seed_globals(seed)
            observation, self.info = reset_result(self.env.reset(seed=seed))
        self._store(observation)
        self._store_mask(False)
        self.infos = []
        self.memory.mark_start()
        return ending

    def step(self, action: Any) -> Outcome:
        if self.own_globals:
            with self.own_globals:
                result = self.env.step(action)
        else:
            result = self.env.step(action)
        observation, reward, terminated, truncated, self.info = step_result(result)
        if self.tape is not None:
            self.tape.append(
                [[slot.copy() for slot in self.slots], copy.deepcopy(action), reward, terminated, truncated]
            )
        if type(observation) is np.ndarray and observation.shape == self.shape and observation.dtype in self.sound:
            self.slot[...] = observation
        else:
            self._store(observation)
        if self.mask:
            self._store_mask(terminated or truncated)
        if self.tape is not None:
            self.tape[-1].append([slot.copy() for slot in self.slots])
        if self.info:
            self.infos.append(self.info.copy())
        return reward, terminated, terminated or truncated

    def replay(self, first_seed: int, memory: Changes | None, episodes: list[Any]) -> float | None:
        """Play [seed, actions, changes by step] again. Returns the last one's return, or None if it has ended."""
        try:
            return self._replay(first_seed, memory, episodes)
        except Exception:
            if not (memory and self.recipe.independent):
                raise
            self.env.close()  # its attributes meant something only in the process that saved them
            self._adopt(None)
            return self._replay(first_seed, {"set": memory["set"]}, episodes[-1:])

    def _replay(self, first_seed: int, memory: Changes | None, episodes: list[Any]) -> float | None:
        if memory:
            self.reset(first_seed)  # whatever it sets up only once
            self.memory.apply(memory)
        total = None
        for seed, actions, changes in episodes:
            self._apply(changes, -1)
            self.reset(seed)
            total = 0.0
            for t, action in enumerate(actions):
                self._apply(changes, t)
                reward, _, done = self.step(self.spaces.actions.for_envs(action[None])[0])
                if done:
                    total = None
                    break
                total += reward
            self._apply(changes, len(actions))
        return total

    def _apply(self, changes: list[tuple[int, Changes]], now: int) -> None:
        for when, change in changes:
            if when == now:
                self.memory.apply(change)

    def set_attr(self, name: str, value: Any) -> tuple[None, Changes]:
        return None, self.memory.set_attr(name, value)

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Changes]:
        with self.isolated:
            return self.memory.call(name, args, kwargs)

    def close(self) -> None:
        self.env.close()

    def _seed_globals(self, seed: int) -> None:
        if self.own_globals:
            seed_globals(seed, with_torch=bool(self.own_globals.generator))

    def _store(self, observation: Any) -> None:
        for slot, (path, leaf) in zip(self.slots, self.leaves, strict=False):
            slot[...] = observation_part(observation, path, leaf)

    def _store_mask(self, ended: bool) -> None:
        if self.mask in ("method", "info"):
            with self.isolated:
                self.slots[-1][...] = read_mask(self.env, self.info, self.mask, len(self.slots[-1]), ended)


def _numbers(infos: list[dict[str, Any]]) -> dict[str, list[float]]:
    """The numbers under each key, nested dicts included."""
    found: dict[str, list[float]] = {}
    for key in set().union(*infos):
        values = [info[key] for info in infos if key in info]
        if isinstance(values[-1], dict):
            inner = _numbers([value for value in values if isinstance(value, dict)])
            found |= {f"{key}/{name}": numbers for name, numbers in inner.items()}
        elif numbers := [float(value) for value in values if isinstance(value, NUMBER)]:
            found[str(key)] = numbers
    return found

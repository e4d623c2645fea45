"""What an environment carries from one episode to the next: the attributes that have changed since its first reset."""

import time
from typing import Any

import gymnasium as gym

from rlrun.envs.make import Env, layers
from rlrun.system import attributes
from rlrun.system.imports import is_ours, is_users_class

Changes = dict[str, Any]  # "set": what set_attr gave; "layers": attributes by the layer's position
LIMIT = 250_000  # values in one attribute, beyond which it counts as data
COST = 0.01  # of the time, at most
# Made anew with each instance, or at each reset.
OWN = {"env", "spec", "metadata", "_cached_spec", "_saved_kwargs", "_np_random", "_np_random_seed"}
OWN |= {"_ezpickle_args", "_ezpickle_kwargs", "model", "data", "mujoco_renderer", "screen", "window", "clock", "surf"}
FORGETFUL = gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker


class Memory:
    """Covers wrappers and users' classes. A library's environment may keep handles to its simulator in attributes, so
    of those it covers only what a callback has changed."""

    def __init__(self, env: Env) -> None:
        self.env, self.layers = env, layers(env)
        self.covered = [
            i
            for i, layer in enumerate(self.layers)
            if is_users_class(type(layer))
            or (isinstance(layer, gym.Wrapper) and not (is_ours(type(layer)) or type(layer) in FORGETFUL))
        ]
        self.first: dict[int, dict[str, Any]] | None = None
        self.touched: dict[int, set[str]] = {}
        self.set: dict[str, Any] = {}
        self.next_look = 0.0

    def mark_start(self) -> None:
        if self.first is None:
            self.first = self.look(self.covered)

    def changes(self, at_leisure: bool = False) -> Changes | None:
        """With `at_leisure`, None if the last look was too recent for its cost."""
        started = time.perf_counter()
        if self.first is None or (at_leisure and started < self.next_look):
            return None
        if not (self.covered or self.touched or self.set):
            return {}
        now = self.look({*self.covered, *self.touched})
        found = _differences({i: self.first[i] for i in self.covered}, now)
        for i, names in self.touched.items():
            found[i] = found.get(i, {}) | {name: now[i][name] for name in names & now[i].keys()}
        self.next_look = started + (time.perf_counter() - started) / COST
        return {"set": dict(self.set), "layers": found}

    def apply(self, changes: Changes) -> None:
        for name, saved in changes.get("set", {}).items():
            self.set_attr(name, attributes.restored(saved, None))
        for i, saved in changes.get("layers", {}).items():
            attributes.restore(self.layers[i], saved)
            if i not in self.covered:
                self.touched.setdefault(i, set()).update(saved)

    def set_attr(self, name: str, value: Any) -> Changes:
        self.env.set_wrapper_attr(name, value)
        saved = attributes.Capture({name: value}).saved
        self.set |= saved
        return {"set": saved}

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Changes]:
        found = self.env.get_wrapper_attr(name)
        if not callable(found):
            return found, {}
        before = self.look(range(len(self.layers)))
        result = found(*args, **kwargs)
        changed = _differences(before, self.look(before))
        for i in changed.keys() - set(self.covered):
            self.touched.setdefault(i, set()).update(changed[i])
        return result, {"layers": changed} if changed else {}

    def look(self, positions: Any) -> dict[int, dict[str, Any]]:
        return {i: self._capture(i).saved for i in positions}

    def unsaved(self) -> list[str]:
        return [f"{type(self.layers[i]).__name__}.{name}" for i in self.covered for name in self._capture(i).missed]

    def _capture(self, i: int) -> attributes.Capture:
        layer = self.layers[i]
        native = {"model", "data"} if not hasattr(layer, "mujoco_renderer") else set()
        return attributes.Capture(layer, OWN - native, self.layers, LIMIT)


def _differences(before: dict[int, dict[str, Any]], after: dict[int, dict[str, Any]]) -> dict[int, dict[str, Any]]:
    found = {
        i: {name: x for name, x in after[i].items() if name not in old or not attributes.same(x, old[name])}
        for i, old in before.items()
    }
    return {i: changed for i, changed in found.items() if changed}

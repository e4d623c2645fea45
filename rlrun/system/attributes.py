"""Saves the attributes of users' objects as plain data, and puts them back into objects that were built afresh.

Nothing is constructed from what is saved but containers, arrays and generators, so restoring runs no stored code.
"""

import copy
import enum
import io
import logging
import random
import sys
from collections import deque
from collections.abc import Collection
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from rlrun.system.imports import is_users_class

Saved = Any  # a plain value, or (kind, content)
SIMPLE = int, float, bool, str, bytes, type(None)
CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "deque": deque, "set": set, "frozenset": frozenset}
# They say where output goes, or what the object is made of, and a new object has its own.
STATELESS = type, ModuleType, FunctionType, type("".join), MethodType, PurePath, io.IOBase, logging.Logger, range
MAX_DEPTH = 12
KEEP = "keep", None


class Unsavable(Exception):
    pass


class Capture:
    """`saved` holds the attributes of `thing`, and `missed` names those that could not be saved.

    An attribute of more than `limit` values counts as data that the object was built with, and is left out.
    """

    def __init__(self, thing: Any, skip: Collection[str] = (), known: Collection[Any] = (), limit: float = np.inf):
        """Objects in `known` are saved by other means."""
        self.seen, self.limit, self.size = {id(item) for item in (thing, *known)}, limit, 0
        self.missed: list[str] = []
        self.saved = self._attributes(thing, skip, "", 0)

    def _attributes(self, thing: Any, skip: Collection[str], path: str, depth: int) -> dict[str, Saved]:
        saved = {}
        for name, value in (thing if isinstance(thing, dict) else vars(thing)).items():
            self.size *= bool(depth)
            try:
                if name not in skip and (item := self._save(value, path + name, depth)) is not KEEP:
                    saved[name] = item
            except Exception:  # also a type that NumPy lacks, or a state_dict that fails
                self.missed.append(path + name)
        return saved

    def _save(self, x: Any, path: str, depth: int) -> Saved:
        self.size += x.size if isinstance(x, np.ndarray) else 1
        if self.size > self.limit or depth > MAX_DEPTH:
            raise Unsavable
        if type(x) is bytes:
            return "bytes", np.frombuffer(x, np.uint8).copy()
        if type(x) in SIMPLE:
            return x
        if id(x) in self.seen or isinstance(x, STATELESS) or type(x).__module__.startswith("gymnasium.spaces"):
            return KEEP
        if isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "biuf" and x.itemsize <= 8 and x.dtype.isnative:
            return "array" if isinstance(x, np.ndarray) else "scalar", np.array(x, order="C")
        if isinstance(x, enum.Enum):
            return "enum", x.name
        if isinstance(x, np.random.Generator):
            return "generator", x.bit_generator.state
        if isinstance(x, np.random.RandomState):
            return "random_state", x.get_state(legacy=False)
        if isinstance(x, random.Random):
            return "random", x.getstate()
        if torch := sys.modules.get("torch"):
            if isinstance(x, torch.Tensor):
                return "tensor", x.detach().cpu().numpy().copy()
            if isinstance(x, torch.Generator):
                return "torch_generator", x.get_state().numpy()
        if isinstance(x, dict):
            pairs = [(self._save(k, path, depth + 1), self._save(v, f"{path}.{k}", depth + 1)) for k, v in x.items()]
            return "dict", pairs
        for kind, container in CONTAINERS.items():
            if isinstance(x, container):
                return kind, [self._save(item, path, depth + 1) for item in x]
        self.seen.add(id(x))
        if hasattr(x, "state_dict") and hasattr(x, "load_state_dict"):
            return "state_dict", self._save(x.state_dict(), path, depth + 1)
        if hasattr(x, "__dict__") and _is_open(type(x)):
            return "object", (_name(type(x)), self._attributes(x, (), f"{path}.", depth + 1))
        if callable(x):
            return KEEP
        raise Unsavable


def _is_open(kind: type) -> bool:
    """Whether its state is known to be all in its attributes: a user's class, or one of a few libraries' helpers."""
    return kind.__module__ in ("types", "argparse", "gymnasium.wrappers.utils") or is_users_class(kind)


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__name__}"


def restore(thing: Any, saved: dict[str, Saved]) -> None:
    for name, item in saved.items():
        vars(thing)[name] = restored(item, vars(thing).get(name))


def restored(item: Saved, now: Any) -> Any:
    """Changes `now` in place where it can, since others may refer to it."""
    if type(item) in SIMPLE:
        return item
    kind, content = item
    if kind == "array":
        fits = isinstance(now, np.ndarray) and (now.shape, now.dtype) == (content.shape, content.dtype)
        return now if fits and np.array_equal(now, content) else content.copy()
    if kind in ("scalar", "bytes"):
        return content[()] if kind == "scalar" else content.tobytes()
    if kind == "tensor":
        torch = sys.modules["torch"]
        if isinstance(now, torch.Tensor) and now.shape == content.shape:
            now.detach().copy_(torch.from_numpy(content))
            return now
        return torch.from_numpy(content.copy())
    if kind == "dict":
        before = now if isinstance(now, dict) else {}
        pairs = {(key := restored(k, None)): restored(v, before.get(key)) for k, v in content}
        before.clear()
        before.update(pairs)
        return before
    if kind in CONTAINERS:
        old = list(now) if isinstance(now, list | tuple | deque) else []
        items = [restored(x, old[i] if i < len(old) else None) for i, x in enumerate(content)]
        if isinstance(now, list | deque):
            now.clear()
            now.extend(items)
            return now
        return type(now)(*items) if hasattr(now, "_fields") else CONTAINERS[kind](items)
    if kind == "generator":
        now = now or np.random.default_rng()
        now.bit_generator.state = content
    elif kind == "random_state":
        (now := now or np.random.RandomState()).set_state(content)
    elif kind == "random":
        (now := now or random.Random()).setstate(content)
    elif kind == "torch_generator":
        now.set_state(sys.modules["torch"].from_numpy(content))
    elif kind == "enum" and isinstance(now, enum.Enum):
        return type(now)[content]
    elif kind == "state_dict" and now is not None:
        now.load_state_dict(restored(content, copy.deepcopy(now.state_dict())))
    elif kind == "object":
        now = now if _name(type(now)) == content[0] else _blank(content[0])
        restore(now, content[1])
    return now


def _blank(name: str) -> Any:
    """An object that was made after the start. Its class must be loaded already, and is not called."""
    module, _, short = name.partition(":")
    kind = getattr(sys.modules.get(module), short, None)
    if not (isinstance(kind, type) and _is_open(kind)):
        raise ValueError(f"{name} cannot be restored")
    return SimpleNamespace() if kind is SimpleNamespace else object.__new__(kind)


def same(a: Any, b: Any) -> bool:
    """Equality of plain data that may hold arrays."""
    if isinstance(a, dict):
        return isinstance(b, dict) and a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple):
        return isinstance(b, list | tuple) and len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return np.shape(a) == np.shape(b) and np.asarray(a).tobytes() == np.asarray(b).tobytes()
    return bool(a == b or (a != a and b != b))

"""Watches a step run once, for what a compiled graph would leave out: Python values that it changes or reads."""

import copy
import gc
import os
import sys
import sysconfig
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.agents import Agent
from rlrun.agents.state import MODULE
from rlrun.system import attributes
from rlrun.system.seeds import global_states

_RLRUN, _TORCH, _NUMPY = (
    str(Path(file).parent) + os.sep for file in (Path(__file__).parent, torch.__file__, np.__file__)
)
_STANDARD = sysconfig.get_paths()["stdlib"]
_LAYERS = os.path.join(_TORCH, "nn", "modules")
_MACHINERY = tuple(os.sep + name for name in ("step.py", "modes.py", "random.py", "module.py", "trace.py", "watch.py"))
_MISSING = object()
LIMIT = 100_000  # values in one attribute, beyond which only its identity counts


def _is_foreign(file: str) -> bool:
    standard = file.startswith((_STANDARD, "<frozen")) and "-packages" not in file
    return not (standard or file.startswith((_RLRUN, _TORCH, _NUMPY)) or file == "<string>")


class Watch:
    """Afterwards, `fault` says why the step cannot be compiled, if it cannot."""

    def __init__(self, agent: Agent) -> None:
        self.agent, self.fault, self.foreign, self.importing = agent, "", False, 0
        self.names = {"_forward_hooks", "_forward_pre_hooks"}  # of all attributes that the code which ran may read
        self.layers: dict[int, nn.Module] = {id(agent): agent}  # that ran
        self.tensors = agent.state_tensors()
        self.known = [*agent.modules(), *self.tensors, agent.random, agent.executor, vars(agent).get("replay")]
        self.before: dict[tuple[int, str], tuple[Mapping[str, Any], str, Any]] = {}
        self.outside: list[tuple[Mapping[str, Any], str]] = []  # globals
        self.closed: list[Any] = []  # what closures hold
        self.entered: dict[FrameType, dict[str, Any]] = {}

    def __enter__(self) -> "Watch":
        for name, layer in self.agent.named_modules():
            for holder in [vars(layer), *(vars(cls) for cls in type(layer).__mro__ if _is_foreign_class(cls))]:
                for key in holder.keys() - MODULE - {"training"}:
                    self._remember(holder, key, f"self.{name}.{key}".replace("..", "."))
        self.generators, self.places = global_states(), [x.data_ptr() for x in self.tensors]
        self.attributes = [set(vars(layer)) for layer in self.agent.modules()]
        self.profiler, self.collecting = sys.getprofile(), gc.isenabled()
        gc.disable()  # a collection runs code that is not the step's
        sys.setprofile(self._hear)
        return self

    def __exit__(self, *_: object) -> None:
        sys.setprofile(self.profiler)
        if self.collecting:
            gc.enable()
        changed = [
            label
            for (_, key), (holder, label, then) in self.before.items()
            if not attributes.same(then, self._look(holder, key))
        ]
        changed += [
            f"self.{key}"
            for layer, then in zip(self.agent.modules(), self.attributes, strict=False)
            for key in vars(layer).keys() - then
        ]
        named = [*self.agent.named_parameters(), *self.agent.named_buffers()]
        moved = [name for (name, x), place in zip(named, self.places, strict=False) if x.data_ptr() != place]
        now = global_states()
        if changed:
            self._refuse(f"it changes {changed[0]}, which is neither a parameter nor a buffer")
        if moved:
            self._refuse(f"it replaces self.{moved[0]}, and does not change it in place")
        if not all(attributes.same(now[name], self.generators[name]) for name in ("numpy", "random")):
            self._refuse("it draws from np.random or random, and not from self.random")

    def _refuse(self, fault: str) -> None:
        self.fault = self.fault or fault

    def _look(self, holder: Mapping[str, Any], key: str) -> Any:
        value = holder.get(key)
        if isinstance(value, type | ModuleType) and _has_foreign_attributes(value):
            value = {name: x for name, x in vars(value).items() if not name.startswith("__")}
        return attributes.Capture({key: value}, known=self.known, limit=LIMIT).saved

    def _remember(self, holder: Mapping[str, Any], key: str, label: str) -> None:
        if (id(holder), key) not in self.before and not key.startswith("__"):
            self.before[id(holder), key] = holder, label, self._look(holder, key)

    def _hear(self, frame: FrameType, event: str, argument: Any) -> None:
        code = frame.f_code
        if code.co_name == "_find_and_load":  # nor is what a first import runs
            self.importing += {"call": 1, "return": -1}.get(event, 0)
        if self.importing:
            return
        file, foreign = code.co_filename, _is_foreign(code.co_filename)
        if event == "c_call":
            if argument.__name__ in ("numpy", "tolist", "item") and isinstance(argument.__self__, Tensor):
                self._refuse(f"it takes numbers out of a tensor, with .{argument.__name__}()")
            elif foreign and argument.__module__ == "time":
                self._refuse("it reads the time")
        elif event == "return":
            for name, then in self.entered.pop(frame, {}).items():
                if frame.f_locals.get(name) is not then:
                    self._refuse(f"it changes {name}, a Python value")
        elif event == "call":
            if code.co_name == "backward" and file == _TORCH + "_tensor.py":
                self._refuse("it calls .backward(), and not one of rlrun's optimisers")
            if foreign or (file.startswith((_RLRUN, _LAYERS)) and not file.endswith(_MACHINERY)):
                self.names.update(code.co_names, (text for text in code.co_consts if isinstance(text, str)))
                if isinstance(own := frame.f_locals.get("self"), nn.Module):
                    self.layers[id(own)] = own
            if foreign:
                self.foreign = True
                for name in frame.f_globals.keys() & code.co_names:
                    self._remember(frame.f_globals, name, name)
                    self.outside.append((frame.f_globals, name))
                self.entered[frame] = {name: frame.f_locals.get(name) for name in code.co_freevars}
                self.closed += self.entered[frame].values()


class Guards:
    """The Python values that a step has read, which its graph holds as constants."""

    def __init__(self, watch: Watch) -> None:
        self.names, self.seen = watch.names, {id(x) for x in watch.tensors} | {id(watch.agent.random)}
        self.values: list[tuple[Mapping[str, Any], str, Any]] = []
        self.contents: list[tuple[Any, Any, str]] = []
        for holder, key in watch.outside:
            self._guard(holder, key)
        for thing in (*watch.layers.values(), *watch.closed):
            self._walk(thing, "a value in a closure")
        self.tensors: list[Tensor] = []
        self.places: list[tuple[int, bool]] = []

    def hold(self, tensors: list[Tensor]) -> None:
        self.tensors, self.places = tensors, [(x.data_ptr(), x.requires_grad) for x in tensors]

    def broken(self) -> str:
        """What is no longer as it was, if anything is."""
        for holder, key, value in self.values:
            now = holder.get(key, _MISSING)
            if now is not value and not (type(now) in attributes.SIMPLE and now == value):
                return key
        for thing, content, key in self.contents:
            try:
                if _content(thing, False) != content:
                    return key
            except (ValueError, RuntimeError):  # it holds other arrays than it did
                return key
        same = [(x.data_ptr(), x.requires_grad) for x in self.tensors] == self.places
        return "" if same else "a weight's storage or requires_grad"

    def _guard(self, holder: Mapping[str, Any], key: str) -> None:
        self.values.append((holder, key, holder.get(key, _MISSING)))
        self._walk(holder.get(key), key)

    def _walk(self, thing: Any, key: str) -> None:
        if type(thing) in attributes.SIMPLE or isinstance(thing, FunctionType) or id(thing) in self.seen:
            return
        self.seen.add(id(thing))
        if isinstance(thing, list | dict | set | deque | np.ndarray | Tensor):
            self.contents.append((thing, _content(thing, True), key))
        if isinstance(thing, list | tuple | dict | deque):
            for item in thing.values() if isinstance(thing, dict) else thing:
                self._walk(item, key)
        elif hasattr(thing, "__dict__") and _has_foreign_attributes(thing):
            classes = thing.__mro__ if isinstance(thing, type) else type(thing).__mro__
            own: list[Any] = [
                vars(thing),
                *([thing._modules, thing._buffers, thing._parameters] if isinstance(thing, nn.Module) else []),
            ]
            for holder in own + [vars(cls) for cls in classes if _is_foreign_class(cls)]:
                for name in holder.keys() & self.names:
                    if not any(holder is x for x in own) and not callable(holder[name]):
                        self._guard(vars(thing), name)  # it may come to hide the class's
                    self._guard(holder, name)


def _content(thing: Any, copied: bool) -> Any:
    if isinstance(thing, np.ndarray | Tensor):
        return thing._version if isinstance(thing, Tensor) else thing.tobytes()
    return copy.copy(thing) if copied else thing


def _is_foreign_class(cls: type) -> bool:
    return cls.__module__.partition(".")[0] not in ("rlrun", "torch", "numpy", *sys.stdlib_module_names - {"__main__"})


def _has_foreign_attributes(thing: Any) -> bool:
    """Any object may; a class or a module only if it is not a library's."""
    if isinstance(thing, ModuleType):
        return _is_foreign(getattr(thing, "__file__", None) or "<frozen")
    return _is_foreign_class(thing) if isinstance(thing, type) else True

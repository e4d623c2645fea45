"""Tensor steps: the methods of an agent that the engine may trace, stack and compile, and the trees that they take."""

from collections.abc import Callable
from functools import update_wrapper
from types import MethodType
from typing import Any

import numpy as np
import torch

from rlrun.nn.modes import evaluating


class Step:
    """A method that the agent's executor carries out."""

    def __init__(self, method: Callable[..., Any], learns: bool) -> None:
        self.method, self.name, self.learns = method, method.__name__, learns
        update_wrapper(self, method, updated=())

    def __get__(self, agent: Any, _: type | None = None) -> Callable[..., Any]:
        return self if agent is None else MethodType(self, agent)

    def __call__(self, agent: Any, *arguments: Any, **named: Any) -> Any:
        if agent.executor.inside or named:  # part of another step, as through super()
            return agent.executor.eagerly(self, agent, *arguments, **named)
        return agent.executor.call(self, agent, arguments)


def step(method: Callable[..., Any]) -> Step:
    """Mark a method as a tensor step.

    It is called with NumPy arrays, also inside tuples and dicts, and receives them as tensors. It can be compiled if
    their shapes stay the same, it changes only tensors, in place, neither calls `.item()` nor branches on a tensor,
    and returns a tensor or a dict of tensors.
    """
    return Step(method, learns=True)


def inference_step(method: Callable[..., Any]) -> Step:
    """A tensor step that learns nothing: it runs with no gradients, and in evaluation mode."""
    return Step(method, learns=False)


class Executor:
    """Runs steps as they are written. The engine puts one that compiles in its place."""

    inside = False

    def call(self, step: Step, agent: Any, arguments: tuple[Any, ...]) -> Any:
        return self.eagerly(step, agent, *arguments)

    def eagerly(self, step: Step, agent: Any, *arguments: Any, **named: Any) -> Any:
        inside, self.inside = self.inside, True
        arguments = to_tensors(arguments, agent.random.device)
        named = named and to_tensors(named, agent.random.device)
        try:
            if step.learns:
                return step.method(agent, *arguments, **named)
            with torch.no_grad(), evaluating(agent):
                return step.method(agent, *arguments, **named)
        finally:
            self.inside = inside

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Executor, ()  # a copy of an agent has tensors of its own, so it runs eagerly


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """Like torch's tree_map, at a small part of its cost per call."""
    if isinstance(tree, dict):
        return {key: map_leaves(function, value) for key, value in tree.items()}
    if isinstance(tree, tuple | list):
        items = [map_leaves(function, value) for value in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    """In the order that map_leaves visits them."""
    found = []
    for item in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(item, (tuple, dict, list)):
            found += leaves(item)
        else:
            found.append(item)
    return found


def to_tensors(tree: Any, device: torch.device) -> Any:
    if device.type == "cpu":
        return map_leaves(_as_tensor, tree)
    return map_leaves(lambda x: torch.from_numpy(x).to(device) if isinstance(x, np.ndarray) else x, tree)


def _as_tensor(x: Any) -> Any:
    return torch.from_numpy(x) if isinstance(x, np.ndarray) else x


def to_arrays(tree: Any) -> Any:
    return map_leaves(lambda x: x.numpy() if isinstance(x, torch.Tensor) else x, tree)

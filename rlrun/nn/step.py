"""Tensor steps: the methods of an agent that the engine may trace, stack and compile."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch


def step(method: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a method as a tensor step.

    It is called with NumPy arrays, also inside tuples and dicts, and receives them as tensors. Their shapes must be
    the same on every call. It changes state in place, draws only from `self.random`, neither calls `.item()` nor
    branches on a tensor, and returns a tensor or a dict of tensors.
    """
    method.is_step = True  # type: ignore[attr-defined]
    return method


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """Like torch's tree_map, at a small part of its cost per call."""
    if isinstance(tree, dict):
        return {key: map_leaves(function, value) for key, value in tree.items()}
    if isinstance(tree, tuple | list):
        items = [map_leaves(function, value) for value in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    return function(tree)


def leaves(tree: tuple[Any, ...]) -> list[Any]:
    """In the order that map_leaves visits them."""
    found = []
    for item in tree:
        if isinstance(item, tuple):
            found += leaves(item)
        elif isinstance(item, dict):
            found += item.values()
        else:
            found.append(item)
    return found


def to_tensors(tree: Any, device: torch.device) -> Any:
    return map_leaves(lambda x: torch.from_numpy(x).to(device) if isinstance(x, np.ndarray) else x, tree)

"""The records that pass between environments, buffers and updates."""

from typing import Any, NamedTuple

import numpy as np

Arrays = dict[str, np.ndarray]  # observations on the host, with the keys of nn.shapes.Obs


class Timestep(NamedTuple):
    """One step of parallel environments, a row each."""

    obs: Arrays
    action: np.ndarray
    reward: list[float]
    next_obs: Arrays  # what the action led to, never what a reset gave
    terminated: list[bool]
    done: list[bool]  # terminated, or cut off by a time limit
    active: list[bool]  # false for an environment that sat this step out


class Transitions(NamedTuple):
    """A batch from replay: arrays on the way into a tensor step, tensors inside it."""

    obs: Any
    action: Any
    reward: Any  # the discounted sum over up to n steps
    discount: Any  # gamma ** n, or 0 after a termination
    next_obs: Any  # n steps later


class Weighted(NamedTuple):
    """Transitions that were not drawn uniformly."""

    obs: Any
    action: Any
    reward: Any
    discount: Any
    next_obs: Any
    weight: Any  # of each row's loss


class Trajectories(NamedTuple):
    """On-policy experience, in order of time within each environment."""

    obs: Arrays
    action: np.ndarray
    reward: np.ndarray
    next_obs: Arrays
    terminated: np.ndarray
    last: np.ndarray  # the next row does not continue this one

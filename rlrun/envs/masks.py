"""Finds and reads an environment's mask of legal actions."""

import math
from typing import Any

import numpy as np

from rlrun.envs.make import Env
from rlrun.envs.spaces import MASK, Spaces
from rlrun.errors import ConfigError

METHOD = "action_masks"
PLACES = {"method": f"{METHOD}()", "info": f"info['{MASK}']", "observation": f"observation['{MASK}']"}
IGNORE = "To ignore it: env.action_masks=false"


def find_mask(env: Env, spaces: Spaces, info: dict[str, Any]) -> str | None:
    """One of PLACES. The observation comes first, since a policy then needs nothing more."""
    choices, leaves = sum(spaces.actions.shape.choices), dict(spaces.observations.leaves)
    if not choices:
        return None
    if leaf := leaves.get((MASK,)):
        _require_size(math.prod(leaf["shape"]), choices, "observation")
        return "observation"
    return "method" if env.has_wrapper_attr(METHOD) else "info" if MASK in info else None


def read_mask(env: Env, info: dict[str, Any], place: str, choices: int, ended: bool) -> Any:
    if place == "info" and MASK not in info:
        if ended:
            return True
        raise ConfigError(f"{PLACES[place]} came at the start of an episode, and is missing now. Give it each time.")
    given = info[MASK] if place == "info" else env.get_wrapper_attr(METHOD)
    mask = flat_mask(given() if callable(given) else given)
    _require_size(len(mask), choices, place)
    return mask


def flat_mask(given: Any) -> np.ndarray:
    """For a MultiDiscrete, Gymnasium has a tuple of masks, and Stable-Baselines3 has them end to end."""
    nested = isinstance(given, tuple | list) and given and np.ndim(given[0])
    return (np.concatenate([np.ravel(x) for x in given]) if nested else np.ravel(given)) != 0


def legal_sample(spaces: Spaces, mask: np.ndarray, generator: np.random.Generator) -> Any:
    shape = spaces.actions.shape
    scores = generator.uniform(-1, 1, (1, shape.size))
    scores[:, shape.continuous :] += 2 * mask
    return spaces.actions.for_envs(scores)[0]


def _require_size(size: int, choices: int, place: str) -> None:
    if size != choices:
        raise ConfigError(f"{PLACES[place]} must have an entry for each of {choices} choices, and has {size}. {IGNORE}")

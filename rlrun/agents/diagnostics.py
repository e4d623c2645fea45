"""Measures that tell why an agent does not learn."""

from typing import TYPE_CHECKING, Any

import numpy as np

from rlrun.experience.timestep import Arrays

if TYPE_CHECKING:
    from rlrun.agents.agent import Agent

SATURATED = 0.99


def spread_over(start: int, stop: int, images: bool) -> np.ndarray:
    """As many row numbers as a measure needs."""
    return np.arange(start, stop, -(-(stop - start) // (16 if images else 128)))


def measures(agent: "Agent", obs: Arrays) -> dict[str, float]:
    values = {}
    if "vector" in obs:
        values["train/largest_feature"] = float(np.sqrt(np.square(obs["vector"], dtype=float).mean(0).max()))
    if agent.actions.continuous and agent.actions.bounded:
        action = agent.decide(obs)[:, : agent.actions.continuous].clip(-1, 1)
        values["train/saturation"] = float((abs(action) > SATURATED).mean())
        values["train/action_std"] = float(action.std(0).mean())
    return values


def explained_variance(estimate: Any, target: Any) -> dict[str, float]:
    """Of arrays or tensors."""
    total = float(target.var()) if len(target) > 1 else 0
    return {"train/explained_variance": 1 - float((target - estimate).var()) / total} if total > 0 else {}

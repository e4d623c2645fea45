"""Asks an environment with Gymnasium's goal convention what other goals would have earned."""

from typing import Any

import numpy as np

from rlrun.envs.make import Env
from rlrun.envs.spaces import Spaces
from rlrun.errors import first_line

KEYS = "achieved_goal", "desired_goal"


class Judge:
    """Takes goals as rows of floats. No `info` is kept, so the environment gets empty ones."""

    def __init__(self, env: Env, spaces: Spaces, batched: bool) -> None:
        self.leaf, self.batched = dict(spaces.observations.leaves)[KEYS[:1]], batched
        self.functions = {
            name: env.get_wrapper_attr(f"compute_{name}")
            for name in ("reward", "terminated")
            if env.has_wrapper_attr(f"compute_{name}")
        }
        self.infos = np.empty(0, object)

    def __call__(self, name: str, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray | None:
        if not (function := self.functions.get(name)):
            return None
        goals = [x.astype(self.leaf["dtype"]).reshape(-1, *self.leaf["shape"]) for x in (achieved, desired)]
        if not self.batched:
            return np.array([function(*pair, {}) for pair in zip(*goals, strict=True)], float).reshape(len(achieved))
        if len(self.infos) < len(achieved):
            self.infos = np.array([{} for _ in achieved])
        return np.broadcast_to(np.ravel(function(*goals, self.infos[: len(achieved)])), len(achieved))


def has_goals(spaces: Spaces) -> bool:
    return all((key,) in dict(spaces.observations.leaves) for key in KEYS)


def try_judging(env: Env, spaces: Spaces, steps: list[Any]) -> tuple[str, bool]:
    """Why hindsight would be wrong here, if it would; and whether the environment takes batches.

    `steps` are a Simulator's tape.
    """
    leaves, pieces = dict(spaces.observations.leaves), spaces.observations.shape.pieces
    if not has_goals(spaces):
        return "its observation is not a Dict with achieved_goal and desired_goal", False
    if any(
        "n" in leaves[key,] or pieces[key].key != "vector" or pieces[key].shape != pieces[KEYS[0]].shape for key in KEYS
    ):
        return "its goals are not vectors of one shape", False
    if not env.has_wrapper_attr("compute_reward"):
        return "it has no compute_reward", False
    achieved, desired = (
        np.array([step[-1][list(leaves).index((key,))].ravel() for step in steps], np.float32) for key in KEYS
    )
    both = np.concatenate([achieved] * 2), np.concatenate([desired, achieved])  # goals that were reached, too
    single, batched = Judge(env, spaces, False), Judge(env, spaces, True)
    answers = [_answers(judge, *both) for judge in (single, batched)]
    usable = [x for x in answers if not isinstance(x, str)]
    if not usable:
        return f"its compute_reward or compute_terminated fails on goals with an empty info ({answers[0]})", False
    if not np.allclose(usable[0][0, : len(steps)], [step[2] for step in steps], rtol=1e-3, atol=1e-4):
        return "its compute_reward does not give the rewards of its steps", False
    return "", not isinstance(answers[1], str) and np.allclose(usable[0], usable[-1], rtol=1e-4, atol=1e-6)


def _answers(judge: Judge, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray | str:
    try:
        return np.array([judge(name, achieved, desired) for name in judge.functions], float)
    except Exception as error:
        return first_line(error)

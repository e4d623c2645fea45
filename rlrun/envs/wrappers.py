"""The wrappers that rlrun itself puts on an environment."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym

from rlrun.envs.contract import step_result

CAP, LONG_CAP = 10_000, 100_000  # steps, where an environment has no time limit of its own
CUT = "cut_by_rlrun"  # in the last info of an episode that the cap ended


class Cap(gym.wrappers.TimeLimit[Any, Any]):
    """Ends episodes that would never end. `limit` is asked only once one is as long as CAP."""

    _elapsed_steps: Any

    def __init__(self, env: gym.Env[Any, Any], limit: Callable[[], int]) -> None:
        super().__init__(env, CAP)
        self._limit = limit

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._elapsed_steps = age = (self._elapsed_steps or 0) + 1
        if age >= CAP and not (result[2] or result[3]) and age >= self._limit():
            return *result[:3], True, {**result[4], CUT: age}
        return result


class RawReward(gym.Wrapper[Any, Any, Any, Any]):
    """Sits under the user's wrappers, so that logged returns are the environment's own whatever they do to rewards."""

    raw_return = 0.0

    def reset(self, **kwargs: Any) -> Any:  # type: ignore[override]
        self.raw_return = 0.0
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.raw_return += float(result[1])
        return result


class ActionRepeat(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gym.Env[Any, Any], times: int) -> None:
        super().__init__(env)
        self._times = times

    def step(self, action: Any) -> Any:
        total = 0.0
        for _ in range(self._times):
            obs, reward, terminated, truncated, info = step_result(self.env.step(action))
            total += reward
            if terminated or truncated:
                break
        return obs, total, terminated, truncated, info

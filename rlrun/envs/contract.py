"""Holds an environment to what it declares: converts where the meaning is clear, and else says what to write."""

import inspect
import math
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.spaces import Path, Spec
from rlrun.errors import ConfigError

OLD_API = "That is the old Gym API."
RESET = "def reset(self, *, seed=None, options=None), which calls super().reset(seed=seed) and returns observation, {}"


class Conform(gym.Wrapper[Any, Any, Any, Any]):
    """Sits on a user's environment, so that the wrappers above it get what Gymnasium promises them."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        parameters = inspect.signature(env.reset).parameters
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        if "seed" not in parameters and not takes_any:
            raise ConfigError(f"{type(env).__name__}.reset() takes no seed. {OLD_API} Write: {RESET}")
        self._takes_options = takes_any or "options" in parameters
        self._unseeded = env.unwrapped._np_random is None  # until it shows that it calls super().reset(seed=seed)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if self._unseeded:
            gym.Env.reset(self.unwrapped, seed=seed)
        generator = self.env.unwrapped._np_random
        result = self.env.reset(seed=seed, **({"options": options} if self._takes_options else {}))
        self._unseeded &= self.env.unwrapped._np_random is generator
        return reset_result(result)

    def step(self, action: Any) -> Any:
        return step_result(self.env.step(action))


def reset_result(result: Any) -> tuple[Any, dict[str, Any]]:
    if not (isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], dict | str | None)):
        raise ConfigError(
            f"reset() must return (observation, info), and returned {_brief(result)}. {OLD_API} Write: {RESET}"
        )
    return result[0], result[1] if isinstance(result[1], dict) else {}


def step_result(result: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
    try:
        observation, reward, terminated, truncated, info = result
    except (TypeError, ValueError):
        old = isinstance(result, tuple | list) and len(result) == 4
        raise ConfigError(
            f"step() returned {f'4 values. {OLD_API}' if old else f'{_brief(result)}.'} "
            "Write: return observation, reward, terminated, truncated, info"
        ) from None
    if type(reward) is not float:
        reward = float(reward if isinstance(reward, NUMBER) else _single("reward", "float(reward)", reward))
    if type(terminated) is not bool:
        terminated = bool(_single("terminated", "bool(terminated)", terminated))
    if type(truncated) is not bool:
        truncated = truncated is not None and bool(_single("truncated", "bool(truncated)", truncated))
    return observation, reward, terminated, truncated, info if isinstance(info, dict) else {}


def _single(field: str, line: str, value: Any) -> Any:
    if isinstance(value, NUMBER):
        return value
    array = _as_array(value)
    if array is None or array.size != 1:
        raise ConfigError(
            f"step() must return one number as its {field}, and returned {_brief(value)}. "
            f"Return {line}, on every branch."
        )
    return array.item()


def observation_part(observation: Any, path: Path, leaf: Spec) -> np.ndarray:
    """One leaf of an observation, in the declared shape, and with values that the declared type holds."""
    field = "observation" + "".join(f"[{key!r}]" for key in path)
    try:
        for key in path:
            observation = observation[key]
    except (KeyError, IndexError, TypeError):
        came = f"the keys {list(observation)}" if isinstance(observation, dict) else _brief(observation)
        raise ConfigError(
            f"observation_space declares {field}, and the environment returned {came}. Return every part."
        ) from None

    def refusal(declared: str, came: str, fix: str) -> ConfigError:
        return ConfigError(
            f"{field}: observation_space declares {declared}, and the environment returned {came}. {fix}"
        )

    array, shape, dtype = _as_array(observation), tuple(leaf["shape"]), np.dtype(leaf["dtype"])
    if array is None:
        raise refusal(f"{dtype} of shape {shape}", _brief(observation), f"Return np.array(..., np.{dtype}).")
    if array.shape != shape:
        if array.size != math.prod(shape) or (array.size > 1 and array.shape[-len(shape) :] != shape):
            fix = f"Return {shape} every time, or write: observation_space = Box(low, high, {array.shape})"
            raise refusal(f"shape {shape}", f"shape {array.shape}", fix)
        array = array.reshape(shape)
    if dtype.kind != "f" and array.dtype != dtype:
        with np.errstate(invalid="ignore"):
            lost = array[array.astype(dtype) != array]
        if lost.size:
            fix = f"Return {dtype} values, or write: observation_space = Box(low, high, {shape}, np.float32)"
            raise refusal(str(dtype), f"the {array.dtype} value {lost[0]!s}", fix)
    for value, start, n in zip(array.ravel().tolist(), leaf["start"], leaf["n"], strict=True) if "n" in leaf else ():
        if not start <= value < start + n:
            fix = "Declare every value, as in: observation_space = Discrete(n, start=lowest)"
            raise refusal(f"values from {start} to {start + n - 1}", str(value), fix)
    return array


def _as_array(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
    except (ValueError, TypeError):
        return None
    if array.dtype == object and all(isinstance(x, NUMBER) for x in array.flat):
        return array.astype(float)  # as a row of a table of mixed types is
    return array if array.dtype.kind in "biuf" else None


def _brief(value: Any) -> str:
    return (
        f"an array of shape {tuple(value.shape)}" if getattr(value, "shape", ()) else " ".join(repr(value).split())[:60]
    )


NUMBER = (float, int, np.floating, np.integer, np.bool_)

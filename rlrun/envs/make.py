"""From the `env` section of a config to a Gymnasium environment."""

import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import find_highest_version, get_env_id, load_env_creator, parse_env_id

from rlrun.envs.quiet import is_pybullet, quiet_mujoco, quiet_pybullet
from rlrun.envs.rendering import Pixels, prepare_rendering
from rlrun.errors import ConfigError, Error, missing_extra, suggest
from rlrun.imports import import_class, import_module

Env = gym.Env[Any, Any]
EnvFunction = Callable[[], Env]
FROM_FUNCTION = "function:"  # starts the id of an environment that was given as a Python function
EPISODE_CAP = 10_000  # steps, where an environment has no time limit of its own
EXTRAS = {"pybullet": "pybullet", "box2d": "box2d", "pygame": "pixels"}

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")


def resolve_id(typed: str) -> str:
    """The full id: in its registered spelling, and with the newest version if none was given."""
    if typed.startswith(FROM_FUNCTION):
        return typed
    module, _, name = typed.rpartition(":")
    prefix = f"{module}:" if module else ""
    try:
        with quiet_pybullet(typed):
            if module and isinstance(getattr(import_module(module), name, None), type) and name not in gym.registry:
                return typed
        namespace, family, version = parse_env_id(name)
    except (ConfigError, gym.error.Error) as error:
        raise _explain(typed, error) from None
    families = {get_env_id(spec.namespace, spec.name, None): spec for spec in gym.registry.values()}
    wanted = get_env_id(namespace, family, None)
    spec = families.get(wanted) or {key.lower(): value for key, value in families.items()}.get(wanted.lower())
    if spec is None:
        hint = suggest(wanted, families) or " For one of your own, write env=module:Name."
        raise ConfigError(f"env={typed}: there is no such environment.{hint}")
    newest = find_highest_version(spec.namespace, spec.name)
    full = get_env_id(spec.namespace, spec.name, newest if version is None else version)
    if full not in gym.registry:
        raise ConfigError(
            f"env={typed}: no such version. Did you mean {get_env_id(spec.namespace, spec.name, newest)}?"
        )
    return prefix + full


def make_env(config: dict[str, Any], function: EnvFunction | None = None, render: bool = False) -> Env:
    """`config["id"]` has been through `resolve_id`."""
    try:
        with warnings.catch_warnings(), quiet_pybullet(config["id"]):
            warnings.filterwarnings("ignore", ".*is out of date")
            env = _base(config, function, render or config["pixels"])
            if is_pybullet(config["id"]):
                env.reset()
    except Error:
        raise
    except Exception as error:
        raise _explain(config["id"], error) from error
    if config["pixels"]:
        env = Pixels(env, config["image_size"])
    if config["wrappers"]:
        env = RawReward(env)
    for item in config["wrappers"]:
        env = _wrap(env, item)
    return ActionRepeat(env, config["action_repeat"]) if config["action_repeat"] > 1 else env


def can_fork(config: dict[str, Any], env: Env) -> bool:
    """Whether it is known to be safe in a forked process."""
    bare = not (config["pixels"] or config["wrappers"] or config["id"].startswith(FROM_FUNCTION))
    classic = type(env.unwrapped).__module__.startswith("gymnasium.envs.classic_control")
    allowed = sys.platform == "linux" and not multiprocessing.current_process().daemon  # a Pool's workers may not
    return bare and allowed and (classic or is_mujoco(env))


def is_mujoco(env: Env) -> bool:
    return type(env.unwrapped).__module__.startswith("gymnasium.envs.mujoco")


def episode_limit(env: Env) -> int:
    return int(env.get_wrapper_attr("_max_episode_steps"))


def _base(config: dict[str, Any], function: EnvFunction | None, render: bool) -> Env:
    module, _, name = config["id"].rpartition(":")
    kwargs, limit = (
        {**config["kwargs"], **({"render_mode": "rgb_array"} if render else {})},
        config["max_episode_steps"],
    )
    if function:
        quiet_mujoco()
        env = function(**config["kwargs"])
        if not isinstance(env, gym.Env):
            raise ConfigError(f"The env function returned {type(env).__name__}, not a Gymnasium environment.")
    elif config["id"].startswith(FROM_FUNCTION):
        raise ConfigError(
            f"This run's environment came from the Python function {name}. "
            "Pass it again, as in rlrun.resume(folder, env=function), or evaluate on another with env=ID."
        )
    else:
        if module:
            import_module(module)
        spec = gym.registry.get(name)
        creator = spec.entry_point if spec else import_class(config["id"], gym.Env)
        if isinstance(creator, str):
            load_env_creator(creator)
        quiet_mujoco()
        spec = spec or gym.envs.registration.EnvSpec(name, creator)
        env = gym.make(spec, max_episode_steps=limit, disable_env_checker=True, **kwargs)
        limit = None
    if limit or not env.has_wrapper_attr("_max_episode_steps"):
        env = gym.wrappers.TimeLimit(env, limit or EPISODE_CAP)
    if render:
        prepare_rendering(env)
    return env


def _wrap(env: Env, item: str | dict[str, Any]) -> Env:
    kwargs = {"_target_": item} if isinstance(item, str) else dict(item)
    target = kwargs.pop("_target_")
    wrapper = import_class(target if "." in target or ":" in target else f"gymnasium.wrappers.{target}", gym.Wrapper)
    if issubclass(wrapper, gym.wrappers.NormalizeObservation):
        raise ConfigError(
            f"env.wrappers: a saved policy would lack {target}'s statistics. Use algo.normalize_obs=true."
        )
    try:
        return wrapper(env, **kwargs)
    except Exception as error:
        raise ConfigError(f"env.wrappers: {target} failed. {type(error).__name__}: {error}") from error


def _explain(env_id: str, error: Exception) -> ConfigError:
    if isinstance(error, ImportError | ConfigError | gym.error.DependencyNotInstalled):
        for package, extra in EXTRAS.items():
            if package in str(error).lower():
                return missing_extra(f"env={env_id}", extra)
    cause = error if isinstance(error, ConfigError) else f"{type(error).__name__}: {error}"
    return ConfigError(f"env={env_id} could not be made. {cause}")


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
    def __init__(self, env: Env, times: int) -> None:
        super().__init__(env)
        self.times = times

    def step(self, action: Any) -> Any:
        total = 0.0
        for _ in range(self.times):
            obs, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        return obs, total, terminated, truncated, info

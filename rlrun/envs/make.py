"""From the `env` section of a config to a Gymnasium environment."""

import copy
import itertools
import os
import warnings
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlrun.config.schema import EnvConfig
from rlrun.envs.contract import Conform
from rlrun.envs.ids import FROM_FUNCTION, explain, vector_refusal
from rlrun.envs.quiet import is_pybullet, quiet_mujoco, quiet_pybullet
from rlrun.envs.rendering import Pixels, Window, prepare_rendering
from rlrun.envs.suites import load_suite, preprocessed
from rlrun.envs.wrappers import CAP, LONG_CAP, ActionRepeat, Cap, RawReward
from rlrun.errors import ConfigError, Error
from rlrun.system.imports import Part, import_class, import_module, make_part, old_gym, split_part
from rlrun.system.seeds import globals_kept, seed_globals

Env = gym.Env[Any, Any]
EnvFunction = Callable[..., Env]

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_AUDIODRIVER", "dummy")


@dataclass
class Recipe:
    """Makes instances of one environment, in any process. Its id has been through `resolve_id`."""

    config: EnvConfig
    function: EnvFunction | None = None
    window: bool = False  # whether each instance shows itself
    # What envs/trial.py has found out.
    independent: bool = True
    copied: set[str] | None = None  # for OwnGlobals; None if it draws from no global generator

    def __call__(self, render: bool = False) -> Env:
        config = self.config
        try:
            render = render or self.window
            with warnings.catch_warnings(), quiet_pybullet(config.id):
                warnings.filterwarnings("ignore", ".*is out of date")
                env = self._limited(self._base(render or config.pixels))
                if render or config.pixels:
                    prepare_rendering(env)
                if self.window:
                    env = Window(env)
                if is_pybullet(config.id):
                    env.reset()
                if config.preprocess:
                    env = preprocessed(env, config.preprocess)
        except Error:
            raise
        except Exception as error:
            raise explain(config.id, error) from error
        if config.pixels:
            env = Pixels(env, config.image_size)
        if config.wrappers and not any(isinstance(layer, RawReward) for layer in layers(env)):
            env = RawReward(env)
        for item in config.wrappers:
            env = _wrap(env, item)
        return ActionRepeat(env, config.action_repeat) if config.action_repeat > 1 else env

    @cached_property
    def spec(self) -> EnvSpec:
        """Kept, so that it reaches a process in which nobody registered it."""
        module, _, name = self.config.id.rpartition(":")
        load_suite(self.config.id)
        if module:
            import_module(module)
        return gym.registry.get(name) or EnvSpec(name, import_class(self.config.id, gym.Env))

    @cached_property
    def cap(self) -> int:
        """Asked once an episode is as long as CAP: if random play shows that episodes are long but end, allow more."""
        if self.independent:
            with suppress(Exception), globals_kept(), closing(self._base(False)) as env:
                seed_globals(0)
                env.reset(seed=0)
                env.action_space.seed(0)
                actions = itertools.cycle([env.action_space.sample() for _ in range(997)])
                length = next((t for t in range(LONG_CAP) if any(env.step(next(actions))[2:4])), 0)
                return LONG_CAP if length > CAP // 10 else CAP
        return CAP

    def _base(self, render: bool) -> Env:
        config = self.config
        kwargs = copy.deepcopy(config.kwargs)  # a constructor may take them apart
        if self.function:
            quiet_mujoco()
            env = self.function(**kwargs)
        elif config.id.startswith(FROM_FUNCTION):
            raise ConfigError(
                f"This run's environment came from the Python function {config.id.removeprefix(FROM_FUNCTION)}. "
                "Pass it again, as in rlrun.resume(folder, env=function), or evaluate on another with env=ID."
            )
        else:
            load_suite(config.id)  # this may be another process
            if isinstance(self.spec.entry_point, str):
                load_env_creator(self.spec.entry_point)
            quiet_mujoco()
            kwargs |= {"render_mode": "rgb_array"} if render else {}
            env = gym.make(self.spec, disable_env_checker=True, **kwargs)
        _require_gymnasium(config.id, env)
        *wrappers, base = layers(env)
        if is_gymnasiums(base) or any(isinstance(layer, Conform) for layer in wrappers):
            return env
        if [type(layer) for layer in wrappers] == [gym.wrappers.OrderEnforcing]:
            return Conform(base)
        # Not under a user's wrapper, which may reach for the attributes of what it wraps.
        for layer in filter(is_gymnasiums, reversed(wrappers)):
            layer.env = Conform(layer.env)
            return env
        return Conform(env)

    def _limited(self, env: Env) -> Env:
        limit = self.config.max_episode_steps
        own = [layer for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit)]
        for layer in own if limit else ():
            layer._max_episode_steps, layer._cached_spec = limit, None  # type: ignore[assignment]
        return env if own else gym.wrappers.TimeLimit(env, limit) if limit else Cap(env, lambda: self.cap)


def layers(env: Env) -> list[Any]:
    """From the outermost wrapper to the environment itself."""
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


def is_gymnasiums(layer: Any) -> bool:
    return type(layer).__module__.startswith("gymnasium.")


def episode_limit(env: Env) -> int | None:
    """None where it has only rlrun's cap."""
    own = [x for x in layers(env) if isinstance(x, gym.wrappers.TimeLimit) and not isinstance(x, Cap)]
    return min((x._max_episode_steps for x in own), default=None)


def _require_gymnasium(env_id: str, env: Any) -> None:
    if isinstance(env, gym.vector.VectorEnv) or hasattr(env, "step_async"):
        raise vector_refusal(env_id)
    if not isinstance(env, gym.Env):
        if any(base.__module__.split(".")[0] == "gym" for base in type(env).__mro__):
            raise old_gym(env_id)
        raise ConfigError(f"The env function returned {type(env).__name__}, not a Gymnasium environment.")
    for name in "observation_space", "action_space":
        if not isinstance(getattr(env, name, None), gym.Space):
            raise ConfigError(
                f"env={env_id} has no {name}. In __init__, write: self.{name} = gymnasium.spaces.Box(...)"
            )


def _wrap(env: Env, item: Part) -> Env:
    target, arguments = split_part(item)
    target = target if "." in target or ":" in target else f"gymnasium.wrappers.{target}"
    if issubclass(import_class(target, gym.Wrapper), gym.wrappers.NormalizeObservation):
        raise ConfigError(
            f"env.wrappers: a saved policy would lack {target}'s statistics. Use algo.normalize_obs=true."
        )
    return make_part("env.wrappers", {"_target_": target, **arguments}, gym.Wrapper, env)

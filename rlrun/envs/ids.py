"""From what the user typed after env= to the full id of an environment."""

from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id

from rlrun.envs.quiet import quiet_pybullet
from rlrun.envs.suites import load_suite
from rlrun.errors import ConfigError, describe, missing_extra, nearest, suggest
from rlrun.system.imports import import_module, old_gym

FROM_FUNCTION = "function:"  # starts the id of an environment that was given as a Python function
EXTRAS = {"pybullet": "pybullet", "box2d": "box2d", "pygame": "pixels"}


def resolve_id(typed: str) -> str:
    """The full id: in its registered spelling, and with the newest version if none was given."""
    if typed.startswith(FROM_FUNCTION):
        return typed
    module, _, name = typed.rpartition(":")
    load_suite(typed)
    try:
        with quiet_pybullet(typed):
            found = getattr(import_module(module), name, None) if module else None
        namespace, family, version = parse_env_id(name)
    except (ConfigError, gym.error.Error) as error:
        raise explain(typed, error) from None
    families = {get_env_id(spec.namespace, spec.name, None): spec for spec in gym.registry.values()}
    wanted = get_env_id(namespace, family, None)
    if callable(found) and name not in gym.registry and (isinstance(found, type) or wanted not in families):
        _refuse_other_kinds(typed, found)
        return typed
    spec = families.get(wanted) or {key.lower(): value for key, value in families.items()}.get(wanted.lower())
    if spec is None:
        raise ConfigError(f"env={typed}: there is no such environment.{_hint(wanted, families)}")
    newest = get_env_id(spec.namespace, spec.name, find_highest_version(spec.namespace, spec.name))
    full = newest if version is None else get_env_id(spec.namespace, spec.name, version)
    entry = gym.registry[full].entry_point if full in gym.registry else None
    if full not in gym.registry or getattr(entry, "__module__", "") == "gymnasium.envs":  # a stub that only refuses
        raise ConfigError(f"env={typed}: this Gymnasium has no such version. Did you mean {newest}?")
    if entry is None:
        raise vector_refusal(typed)
    return f"{module}:{full}" if module else full


def vector_refusal(typed: str) -> ConfigError:
    return ConfigError(f"env={typed}: vector environments are not supported. Name a single one, and set algo.n_envs.")


def explain(env_id: str, error: Exception) -> ConfigError:
    if isinstance(error, ImportError | ConfigError | gym.error.DependencyNotInstalled):
        for package, extra in EXTRAS.items():
            if package in str(error).lower():
                return missing_extra(f"env={env_id}", extra)
    return ConfigError(f"env={env_id} could not be made. {describe(error)}")


def _refuse_other_kinds(typed: str, found: Any) -> None:
    if not isinstance(found, type):
        name = typed.rpartition(":")[2]
        raise ConfigError(
            f"env={typed}: {name} is a function, not a class. Register it, as in "
            f'gymnasium.register("Mine-v0", {name}), and name that id; or call rlrun.train(env={name}).'
        )
    if issubclass(found, gym.vector.VectorEnv):
        raise vector_refusal(typed)
    if not issubclass(found, gym.Env) and any(base.__module__.split(".")[0] == "gym" for base in found.__mro__):
        raise old_gym(typed)


def _hint(family: str, known: dict[str, Any]) -> str:
    close = nearest(family, known, 0.6) or next((key for key in known if family.lower() in key.lower()), None)
    return f"{suggest(close or '', [close] if close else [])} For one of your own, write env=module:Name."

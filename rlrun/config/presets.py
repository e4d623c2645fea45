"""What a preset leaves open until the environment is known, and what a run says about its preset."""

from collections.abc import Iterable
from typing import Any

import yaml

from rlrun.config.keys import CONF, flatten
from rlrun.config.schema import Config
from rlrun.errors import ConfigError

KINDS = "discrete", "images", "goal"
FEW = 0.25  # of a preset's steps


def label(name: str, values: dict[str, Any]) -> str:
    """What the key `preset` holds."""
    return f"{name}: {' '.join(f'{key}={x}'.replace(' ', '') for key, x in values.items()) or 'all overridden'}"


def set_by_preset(config: Config) -> dict[str, str]:
    pairs = (word.partition("=") for word in (config.preset or "").split()[1:])
    return {key: value for key, equals, value in pairs if equals}


def is_among(key: str, keys: Iterable[str]) -> bool:
    """Also as part of a section, as algo.schedule.tau.to is of algo.schedule."""
    return any(f"{key}.".startswith(f"{other}.") for other in keys)


def fitted(config: Config, kinds: set[str], alone: bool) -> Config:
    """With those of the preset's cases that apply. An environment that must be `alone` gets one instance."""
    values: dict[str, Any] = {}
    for case, own in config.preset_cases.items():
        key, equals, value = case.partition("=")
        if not (key in config.algo.settings if equals else case in KINDS):
            raise ConfigError(
                f"preset_cases.{case} must be one of {', '.join(KINDS)}, or a setting as in update=online."
            )
        if str(config.algo[key]).lower() == value.lower() if equals else case in kinds:
            values |= flatten(own or {})
    if alone and "algo.n_envs" in set_by_preset(config) | values:
        values["algo.n_envs"] = 1
    if values and config.preset:
        values["preset"] = label(config.preset.partition(":")[0], set_by_preset(config) | values)
    return config.changed(values | {"preset_cases": {}})


def advice(config: Config) -> list[str]:
    algo, _, name = (config.preset or "").partition(":")[0].partition("/")
    own, other = (CONF / "tuned" / algo / folder / f"{name}.yaml" for folder in ("", "samples"))
    if not (own.is_file() and other.is_file() and "algo.updates_per_step" in set_by_preset(config)):
        return []
    steps = yaml.safe_load(own.read_bytes())["steps"]
    few = f"This preset is made for {steps:,} steps. From {config.steps:,}, tuned=samples would learn more"
    return [few] * (config.steps <= FEW * steps)

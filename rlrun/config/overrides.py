"""Overrides on top of a stored config, and the settings in which a config departs from what rlrun ships."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf

from rlrun.config.keys import CONF, flatten, set_key
from rlrun.config.presets import set_by_preset
from rlrun.config.schema import Config, check
from rlrun.errors import ConfigError, suggest


def with_overrides(config: Config, overrides: Sequence[str]) -> Config:
    plain = config.plain()
    known = flatten(plain)
    for text in overrides:
        try:
            override = OverridesParser.create().parse_override(text)
        except HydraException:
            raise ConfigError(f"{text} is not of the form key=value.") from None
        key = override.key_or_group
        if override.is_sweep_override() or override.is_delete():
            raise ConfigError(f"{text}: give {key} one value.")
        if key in ("algo", "env", "tuned"):
            raise ConfigError(f"{key} cannot change in a run that has begun. Start a new run for that.")
        if key not in known and not key.startswith(("env.kwargs", "algo.schedule")):
            raise ConfigError(f"{key} is not a key of this run's config.{suggest(key, known)}")
        set_key(plain, key, override.value())
    return check(plain)


def chosen_settings(config: Config, classes: Sequence[type]) -> dict[str, Any]:
    """The algorithm's settings that are neither as taught nor the preset's. `classes` are its class and bases."""
    names = [config.algo.name, *(cls.__name__.lower() for cls in classes)]
    shipped = {path.stem for path in (CONF / "algo").glob("*.yaml")}
    taught = _shipped(next((name for name in names if name in shipped), "base/agent"))
    preset = set_by_preset(config)
    given = flatten(config.algo.settings, "algo.")
    plain = {"over": 1, "shape": "linear"}  # a schedule's
    return {
        key: value
        for key, value in given.items()
        if key not in preset and value != taught.get(key, plain.get(key.rpartition(".")[2], ...))
    }


@cache
def _shipped(name: str) -> dict[str, Any]:
    path = CONF / "algo" / f"{name}.yaml"
    own: Any = OmegaConf.to_container(OmegaConf.load(path))
    values: dict[str, Any] = {}
    for base in own.pop("defaults", ["_self_"])[:-1]:
        values |= _shipped((path.parent / base.removesuffix("@_here_")).relative_to(CONF / "algo").as_posix())
    return values | flatten(own, "algo.")

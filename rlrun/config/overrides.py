"""Overrides on top of a stored config, for resuming and evaluating."""

import copy
from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from rlrun.config.check import check
from rlrun.config.keys import OPEN, flatten, set_key
from rlrun.errors import ConfigError, suggest


def with_overrides(config: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    config, known = copy.deepcopy(config), flatten(config)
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
        if key not in known and not key.startswith(OPEN):
            raise ConfigError(f"{key} is not a key of this run's config.{suggest(key, known)}")
        set_key(config, key, override.value())
    return check(config)

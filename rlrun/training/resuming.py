"""What may change in a run that has begun."""

from pathlib import Path
from typing import Any

from rlrun.agents import settings
from rlrun.config.keys import BOOKKEEPING, LABELS, flatten
from rlrun.config.overrides import with_overrides
from rlrun.config.schema import Config, check
from rlrun.errors import ConfigError
from rlrun.runs.folder import CONFIG, read_config
from rlrun.training.build import algorithm_of, completed

CHANGEABLE = (
    *BOOKKEEPING,
    *LABELS,
    "steps",
    "precision",
    "stop_at_return",
    "eval.episodes",
    "algo.batch_size",
    "env.independent",
)


def resumed_config(folder: Path, config: Config, overrides: list[str], steps: int) -> tuple[Config, dict[str, Any]]:
    """The config to continue a run with from this step, and how it differs from `config`."""
    # The folder's config holds the overrides of an earlier resume, even one that died before its first checkpoint.
    new = completed(with_overrides(check(read_config(folder)) if (folder / CONFIG).exists() else config, overrides))
    before, after = flatten(completed(config).plain()), flatten(new.plain())
    changes = {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}
    # Not gamma: the buffer holds rewards that are already discounted.
    numeric = {f"algo.{name}" for name in settings.numeric(algorithm_of(config), config.algo.settings) - {"gamma"}}
    for key, value in changes.items():
        if not (key in CHANGEABLE or key.startswith("algo.schedule.") or (key in numeric and value is not None)):
            raise ConfigError(
                f"{key} cannot change in a run that has begun: it is {before.get(key)}. Start a new run for that."
            )
    if new.steps < steps and "steps" in changes:
        raise ConfigError(f"steps={new.steps}: the run has already made {steps:,} steps.")
    return new, changes


def edited(then: dict[str, dict[str, str]], now: dict[str, dict[str, str]]) -> list[str]:
    """The user's files that have changed, by two runs' fingerprints."""
    return sorted({name for kind in then for name, x in then[kind].items() if now[kind].get(name, x) != x})

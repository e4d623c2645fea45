"""Dotted keys, such as algo.gamma, over plain nested dicts."""

from typing import Any

OPEN = ("env.kwargs", "algo.schedule")  # sections that take new keys with no +
# They say how a run is carried out, not what it is.
BOOKKEEPING = (
    "device",
    "compile",
    "threads",
    "time_limit",
    "log_every",
    "eval.every",
    "eval.video_every",
    "checkpoint.every",
)


def flatten(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def set_key(config: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        config = config.setdefault(parent, {})
    config[last] = value


def experiment_settings(config: dict[str, Any]) -> dict[str, Any]:
    """What HParams shows, and what reports tell runs apart by."""
    return {key: value for key, value in flatten(config).items() if key not in ("preset", "algo._target_")}

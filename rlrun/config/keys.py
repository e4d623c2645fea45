"""Dotted keys, such as algo.gamma, over plain nested dicts."""

import re
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # in a wheel; in a checkout

PARTS = ("algo.actor_net", "algo.critic_net", "algo.encoder", "algo.replay")  # each a name, or a map with arguments
OPEN = ("env.kwargs", "algo.schedule", *(f"{key}." for key in PARTS))  # sections that take new keys with no +
LABELS = "name", "tags", "tracker"  # they say where to find a run, and no more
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
# Keys that format 1 lacks, with the values that leave such a config meaning what it did.
ADDED: dict[str, Any] = {
    "name": None,
    "tags": [],
    "tracker": None,
    "init_from": None,
    "callbacks": [],
    "env.independent": "auto",
    "env.action_masks": False,
    "env.preprocess": None,
    **dict.fromkeys(f"algo.{name}" for name in ("actor_hidden", "critic_hidden", "actor_net", "critic_net", "encoder")),
    "algo.activation": "relu",
    "algo.layer_norm": False,
    "algo.optimizer": "adam",
    "algo.weight_decay": None,
    "algo.freeze": [],
    "algo.obs_floor": 0.0,
}
# The same for some algorithms only, each known by a key that it always had.
ADDED_BESIDE: dict[str, dict[str, Any]] = {
    "algo.buffer_size": {"algo.replay": "uniform", "algo.actor_layer_norm": False},
    "algo.target_networks": {"algo.policy_delay": 1, "algo.atoms": None},
    "algo.normalize_weights": {"algo.critic_steps": 1},
    "algo.alpha_lr": {"algo.policy_delay": 1},
}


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


def added_keys(flat: dict[str, Any]) -> dict[str, Any]:
    """Those that a flat config lacks."""
    added = ADDED | {key: x for sign, own in ADDED_BESIDE.items() if sign in flat for key, x in own.items()}
    return {key: x for key, x in added.items() if not any(f"{given}.".startswith(f"{key}.") for given in flat)}


def with_added_keys(config: dict[str, Any]) -> dict[str, Any]:
    """For a stored config, and for a complete one in a user's file."""
    config = {key: dict(value) if isinstance(value, dict) else value for key, value in config.items()}
    for key, value in added_keys(flatten(config)).items():
        set_key(config, key, value)
    return config


def experiment_settings(config: dict[str, Any]) -> dict[str, Any]:
    """What HParams shows, and what reports tell runs apart by."""
    return {
        key: value for key, value in flatten(config).items() if key.partition(".")[0] not in ("preset", "preset_cases")
    }


def family(env_id: str) -> str:
    """Ant for Ant-v4 and for module:Ant-v5."""
    return re.sub(r"-v\d+$", "", env_id.rpartition(":")[2], flags=re.IGNORECASE)


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")

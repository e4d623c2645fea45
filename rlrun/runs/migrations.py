"""Brings what earlier releases stored to today's format."""

from typing import Any

from rlrun.config.keys import added_keys


def summary(old: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """From format 1, where only the run's config named the algorithm's class and the preset."""
    settings = old["settings"] | added_keys(old["settings"]) | {"algo._target_": config.get("algo", {}).get("_target_")}
    preset = (config.get("preset") or "").partition(":")[0] or None
    return old | {"settings": settings, "preset": preset, "earlier": _earlier(old.get("changes", []))}


def _earlier(changes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Format 1 did not keep the values that a change replaced."""
    return [dict.fromkeys(change, "other") | {"step": change["step"]} for change in changes]


def checkpoint(old: dict[str, Any]) -> dict[str, Any]:
    """From format 1. Configs get their new keys when they are checked."""
    new: dict[str, Any] = old | {
        "spaces": old["spaces"] | {"anchored": False},
        "values": {"attributes": {}, "settings": {}},
    }
    if "state" in old:
        agent, envs = old["state"]["agent"], old["state"]["envs"]
        numbers = {name: x for name, x in agent.pop("numbers").items() if name not in ("steps", "training")}
        new["values"] = {"attributes": {"": numbers}, "settings": agent.pop("scheduled")}
        numbers["active"] = "list", agent.pop("active")
        if "replay" in agent:
            agent["replay"]["attributes"] = {}
            numbers["unseen"] = "list", [("array", rows) for rows in agent.pop("unseen")]
        envs["totals"] = [total for _, total, _ in envs["episodes"]]
        envs["episodes"] = [[[seed, actions, []]] for seed, _, actions in envs["episodes"]]
        envs["memories"] = [None] * len(envs["totals"])
        new["state"] |= {"globals": {"torch": old["torch_random"]}, "callbacks": [], "action": None}
        new["state"]["called"] = dict.fromkeys(["Schedules", "Logging", "Filming", "Saving"], old["steps"])
        new["record"]["earlier"] = _earlier(old["record"]["changes"])
        new["state"] |= {"eager": [], "stopped": False}
    return new

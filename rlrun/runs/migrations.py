"""Brings what earlier releases stored to today's format."""

import re
from typing import TYPE_CHECKING, Any

from rlrun.config.keys import added_keys

if TYPE_CHECKING:
    from rlrun.agents import Agent


def summary(old: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """From format 1, where only the run's config named the algorithm's class and the preset."""
    settings = old["settings"] | added_keys(old["settings"]) | {"algo._target_": config.get("algo", {}).get("_target_")}
    preset = (config.get("preset") or "").partition(":")[0] or None
    return old | {"settings": settings, "preset": preset, "earlier": _earlier(old.get("changes", []))}


def _earlier(changes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Format 1 did not keep the values that a change replaced."""
    return [dict.fromkeys(change, "other") | {"step": change["step"]} for change in changes]


def checkpoint(old: dict[str, Any]) -> dict[str, Any]:
    """From format 1, but for `weights`. Configs get their new keys when they are checked."""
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


def weights(old: dict[str, Any], agent: "Agent") -> dict[str, Any]:
    """Format 1 held twin critics as stacked layers, all weights and then all biases; they are now two networks."""
    from rlrun.nn.networks import TwinQ
    from rlrun.nn.optim import Optimizer

    new, names = dict(old), {id(weight): name for name, weight in agent.named_parameters()}
    origins: dict[int, tuple[str, int]] = {}  # for each of the twins' parameters: its old name, and its row there

    def part(tensor: Any, weight: Any) -> Any:
        row = tensor[origins[id(weight)][1]]
        return row.T if weight.dim() == 2 else row[0]

    for path, twins in agent.named_modules():
        if isinstance(twins, TwinQ) and f"{path}.weights.0" in old:
            for row, critic in enumerate(twins):
                for i, weight in enumerate(critic.parameters()):
                    origins[id(weight)] = name, _ = f"{path}.{'biases' if i % 2 else 'weights'}.{i // 2}", row
                    new[names[id(weight)]] = part(old[name], weight)
                    new.pop(name, None)
    for path, optimizer in agent.named_modules():
        if isinstance(optimizer, Optimizer) and origins and f"{path}.m0" in old:
            then = [origins.get(id(weight), (names[id(weight)],))[0] for weight in optimizer.weights]
            order = list(dict.fromkeys(then))
            for twins_path in {re.sub(r"\.(weights|biases)\.\d+$", "", name) for name, _ in origins.values()}:
                places = [
                    i
                    for i, name in enumerate(order)
                    if name.startswith((f"{twins_path}.weights.", f"{twins_path}.biases."))
                ]
                for place, name in zip(
                    places, sorted((order[i] for i in places), key=lambda x: ".biases." in x), strict=True
                ):
                    order[place] = name
            for i, weight in enumerate(optimizer.weights):
                for slot in optimizer.slots:
                    stored = old[f"{path}.{slot}{order.index(then[i])}"]
                    new[f"{path}.{slot}{i}"] = part(stored, weight) if id(weight) in origins else stored
    return new

"""Arranges groups for a figure or a paper's table: a panel for each task or value, and a short label for each curve."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rlrun.errors import ConfigError, suggest
from rlrun.reports.groups import Group, brief, words

ALIASES = {"algo": "algo.name", "env": "env.id"}


@dataclass
class Layout:
    panels: dict[str, dict[str, Group]]  # by title, then by label
    by: str | None

    @property
    def labels(self) -> list[str]:
        return sorted({label for panel in self.panels.values() for label in panel}, key=naturally)


def arrange(groups: list[Group], by: str | None = None) -> Layout:
    """Without `by`, a task whose settings vary in two keys or more is split by the one with the fewest values."""
    tasks = list(dict.fromkeys(group.task for group in groups))
    keys = telling_keys(groups)
    by = _full_key(by, groups) if by else _crossed(groups, keys) if len(tasks) == 1 else None
    if by and by.startswith("env."):
        by = None  # each task has its panel anyway
    panels: dict[str, dict[str, Group]] = {}
    names = [(group.task, group.name) for group in groups]
    for group in groups:  # the best first
        own = {key: group.differences[key] for key in keys if key != by and key in group.differences}
        label = group.name if group.name and names.count((group.task, group.name)) == 1 else words(own)
        split = f", {words({by: group.value(by)})}" if by else ""
        panels.setdefault(group.task + split, {})[label or group.value("algo.name")] = group
    return Layout({title: panels[title] for title in sorted(panels, key=naturally)}, by)


def telling_keys(groups: list[Group]) -> list[str]:
    """Those that differ, less what only follows from them through presets."""
    differing = dict.fromkeys(key for group in groups for key in group.differences if not key.startswith("env."))
    keys = [key for key in differing if key != "algo.name" or _count(groups, [key]) > 1]
    chosen = {key for group in groups for run in group.runs for key in run.summary.get("chosen", keys)}
    for key in reversed(keys.copy()):
        derived = key in ("steps", "precision") or (key.startswith("algo.") and key not in {*chosen, "algo.name"})
        rest = [other for other in keys if other != key]
        if derived and len({(g.task, repr([g.differences.get(other) for other in rest])) for g in groups}) == len(
            groups
        ):
            keys = rest
    return keys


def naturally(text: str) -> list[Any]:
    """Sorts 64 before 128, and 3e-05 before 0.001."""
    parts = re.split(r"(\d+\.?\d*(?:e[-+]\d+)?)", text)
    return [float(part) if i % 2 else part.lower() for i, part in enumerate(parts)]


def _crossed(groups: list[Group], keys: list[str]) -> str | None:
    counts = {key: _count(groups, [key]) for key in keys if all(key in group.differences for group in groups)}
    shared = lambda key: _count(groups, [other for other in keys if other != key]) <= len(groups) * 0.75  # noqa: E731
    fit = [key for key, count in counts.items() if 2 <= count <= min(6, len(groups) / 2) and shared(key)]
    return min(reversed(fit), key=counts.__getitem__, default=None)


def _count(groups: list[Group], keys: Iterable[str]) -> int:
    return len({tuple(brief(group.value(key)) for key in keys) for group in groups})


def _full_key(key: str, groups: list[Group]) -> str:
    known = {name for group in groups for name in (*group.runs[0].settings, *group.differences)} - {"seed"}
    for full in ALIASES.get(key), key, f"algo.{key}":
        if full in known:
            return str(full)
    raise ConfigError(f"--by {key}: these runs cannot be split by that key.{suggest(key, known)}")

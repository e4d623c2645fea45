"""Pools runs that are the same experiment, and finds what tells the rest apart."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rlrun.config.keys import BOOKKEEPING, LABELS
from rlrun.reports.results import RunResult
from rlrun.system.fingerprints import short_hash

NEVER = {"seed", "env.independent", "bf16_safe", *LABELS}  # they make no other experiment


@dataclass
class Group:
    env: str
    task: str  # the environment, with what sets it apart from others of its id
    differences: dict[str, Any]  # from other groups, those of the task included
    runs: list[RunResult]

    @property
    def label(self) -> str:
        return words({key: value for key, value in self.differences.items() if not key.startswith("env.")})

    @property
    def preset(self) -> str:
        return ", ".join(sorted({run.summary.get("preset") or "" for run in self.runs} - {""})) or "none"

    @cached_property
    def counted(self) -> list[RunResult]:
        """The finished runs, one per seed: a seed that was run twice is not twice the evidence."""
        return list({run.settings["seed"]: run for run in self.runs if run.score is not None}.values())

    @property
    def scores(self) -> np.ndarray:
        return np.array([run.score for run in self.counted])

    @property
    def name(self) -> str | None:
        """The one that all its runs have."""
        names = {run.settings.get("name") for run in self.runs}
        return names.pop() if len(names) == 1 else None

    def value(self, key: str) -> Any:
        return (self.runs[0].settings | self.differences).get(key)


Row = tuple[RunResult, dict[str, Any]]  # with all that describes its experiment


def group_runs(runs: list[RunResult]) -> list[Group]:
    """By task, and within it from the best mean down."""
    groups = []
    for same_id in _split([(run, _description(run)) for run in runs if run.settings], ["env.id"]):
        _fill_unknown(same_id)
        task_keys = _differing(same_id, lambda key: key.startswith("env."))
        # A setting of one algorithm is compared within that algorithm, and with what it would be by default.
        shared = _differing(same_id, lambda key: not key.startswith(("env.", "algo.")))
        families = _split(same_id, ["algo.name"])
        for family in families:
            own = _differing(family, lambda key: key.startswith("algo."))
            if "tuned" in shared:  # it stands for all that the preset changed
                own = [key for key in own if len(_split(family, ["tuned", key])) > len(_split(family, ["tuned"]))]
            if len(families) > 1:
                own += [key for run, _ in family for key in run.summary.get("chosen", ()) if key not in own]
            for rows in _split(family, [*task_keys, *shared, *own]):
                values = rows[0][1]
                task = f"{values['env.id']} {words({key: values.get(key) for key in task_keys})}".strip()
                differences = {key: values.get(key) for key in ("algo.name", *own, *shared, *task_keys)}
                groups.append(Group(values["env.id"], task, differences, [run for run, _ in rows]))
    groups.sort(key=lambda group: (group.env, -group.scores.mean() if group.counted else np.inf))
    tasks = list(dict.fromkeys(group.task for group in groups))
    return sorted(groups, key=lambda group: tasks.index(group.task))


def _description(run: RunResult) -> dict[str, Any]:
    values = {key: value for key, value in run.settings.items() if key not in NEVER} | {"seed": run.settings["seed"]}
    if "precision" in run.summary:
        values["precision"] = run.summary["precision"]  # as resolved
    values["env.action_masks"] = run.summary.get("masked", False) if "seconds" in run.summary else "auto"  # as used
    if not run.summary.get("preset", True):
        values["tuned"] = False  # there was none to get
    for kind, files in run.summary.get("code", {}).items():
        values[f"{kind}.code"] = short_hash(repr(files))[:6] if files else None
    # A change on resuming counts, unless it only made a run with no schedules longer.
    stretches = any(key.startswith("algo.schedule.") for key in values)
    counted = lambda key: key.startswith("algo.") or key == "precision" or (key == "steps" and stretches)  # noqa: E731
    changes = [
        f"{key.removeprefix('algo.')}:{brief(x)}-until-{change['step']}"
        for change in run.summary.get("earlier", ())
        for key, x in change.items()
        if counted(key) or key == "code"
    ]
    values["changed"] = ",".join(changes) or None
    return values


def _fill_unknown(rows: list[Row]) -> None:
    """A run that has not begun, or is in format 1, lacks some facts. It gets those on which the others agree."""
    for family in _split(rows, ["algo.name"]):
        for key in "precision", "env.action_masks", "env.code", "algo.code":
            known = {values[key] for _, values in family if values.get(key, "auto") != "auto"}
            for _, values in family if len(known) == 1 else ():
                if values.get(key, "auto") == "auto":
                    values[key] = next(iter(known))


def _differing(rows: list[Row], wanted: Callable[[str], bool]) -> list[str]:
    keys = dict.fromkeys(key for _, values in rows for key in values if key != "seed" and wanted(key))
    varying = [key for key in keys if len(_split(rows, [key])) > 1]
    # How a run was carried out counts only where nothing else tells apart runs of one seed, as when it was swept.
    rest = [key for key in dict.fromkeys(k for _, values in rows for k in values) if key not in BOOKKEEPING]
    return [
        key for key in varying if key not in BOOKKEEPING or len(_split(rows, [*rest, key])) > len(_split(rows, rest))
    ]


def _split(rows: list[Row], keys: Iterable[str]) -> list[list[Row]]:
    parts = defaultdict(list)
    for row in rows:
        parts[repr([row[1].get(key) for key in keys])].append(row)
    return list(parts.values())


def words(values: dict[str, Any]) -> str:
    unset = "changed", "algo.code", "env.code"
    return " ".join(
        str(value) if key == "algo.name" else f"{key.removeprefix('algo.')}={brief(value)}"
        for key, value in values.items()
        if not (value is None and (key in unset or key.count(".") > 1))
    )


def brief(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value).replace(", ", ",")

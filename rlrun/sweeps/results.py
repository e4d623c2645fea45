"""Reads runs' summaries, and groups the runs by what differs among them."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.config.keys import BOOKKEEPING, experiment_settings
from rlrun.errors import ConfigError
from rlrun.runs.folder import CONFIG, SUMMARY, SWEEP, in_use, read_config, read_json

RESAMPLES = 2000


@dataclass
class RunResult:
    folder: Path
    status: str  # a summary's, or one of: not started, killed, unreadable
    settings: dict[str, Any] = field(default_factory=dict)
    steps: int = 0
    score: float | None = None  # of the final policy; None unless the run finished
    evaluations: list[list[float]] = field(default_factory=list)
    error: str = ""

    def outline(self) -> dict[str, Any]:
        """A summary for a run that never wrote one."""
        named = {"algo": "algo.name", "env": "env.id", "seed": "seed"}
        known = {key: self.settings.get(setting) for key, setting in named.items()}
        return known | {"steps": 0, "eval_return": None, "settings": self.settings, "evaluations": []}


def read_run(folder: Path, probe: bool = True) -> RunResult:
    """With `probe`, a run that says it is running is checked against its lock."""
    try:
        if not (folder / SUMMARY).exists():
            return RunResult(folder, "not started", experiment_settings(read_config(folder)))
        summary = read_json(folder / SUMMARY)
        status = "killed" if summary["status"] == "running" and probe and not in_use(folder) else summary["status"]
        values = (summary[key] for key in ("settings", "steps", "eval_return", "evaluations"))
        return RunResult(folder, status, *values, summary["error"] or "")  # type: ignore[call-arg]
    except (ConfigError, KeyError) as error:
        return RunResult(folder, "unreadable", error=str(error))


def find_runs(folders: Iterable[Path]) -> list[RunResult]:
    found = {}
    for top in folders:
        if not top.is_dir():
            raise ConfigError(f"{top} is not a folder.")
        for parent, children, files in os.walk(top):
            children.sort()
            if SUMMARY in files or (SWEEP not in files and Path(parent, CONFIG).exists()):
                found[Path(parent).resolve()] = Path(parent)
    return [read_run(folder) for folder in found.values()]


def interval(samples: np.ndarray) -> np.ndarray:
    """The 95% percentile-bootstrap interval of the mean over the first axis."""
    n = len(samples)
    counts = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES)
    return np.percentile(counts @ samples / n, [2.5, 97.5], axis=0)


@dataclass
class Group:
    env: str
    differences: dict[str, Any]
    runs: list[RunResult]

    @property
    def label(self) -> str:
        parts = [
            str(v) if k == "algo.name" else f"{k.removeprefix('algo.')}={_brief(v)}"
            for k, v in self.differences.items()
        ]
        return " ".join(parts)

    @cached_property
    def counted(self) -> list[RunResult]:
        """The finished runs, one per seed: a seed that was run twice is not twice the evidence."""
        return list({run.settings["seed"]: run for run in self.runs if run.score is not None}.values())

    @property
    def scores(self) -> np.ndarray:
        return np.array([run.score for run in self.counted])

    def curves(self) -> tuple[np.ndarray, np.ndarray]:
        """Steps, and a row of returns per run, as far as all of them got. Unfinished runs only if none finished."""
        curves = [np.array(run.evaluations).T for run in self.counted or self.runs if run.evaluations]
        if not curves:
            return np.zeros(0), np.zeros((0, 0))
        start, end = max(steps[0] for steps, _ in curves), min(steps[-1] for steps, _ in curves)
        if start > end:  # they share no stretch, so show the one that got furthest
            curves = [max(curves, key=lambda curve: curve[0][-1])]
            start, end = curves[0][0][[0, -1]]
        grid = np.unique(np.concatenate([steps for steps, _ in curves]).clip(start, end))
        grid = grid if len(grid) <= 100 else np.linspace(start, end, 100)
        return grid, np.array([np.interp(grid, *curve) for curve in curves])


def group_runs(runs: list[RunResult]) -> list[Group]:
    """By environment, and within it from the best mean down."""
    families = defaultdict(list)
    for run in runs:
        if run.settings:
            families[run.settings["env.id"], run.settings["algo.name"]].append(run)
    groups = []
    for (env, algo), members in families.items():
        keys = _differing(members)
        for same in _split(members, keys):
            groups.append(Group(env, {"algo.name": algo} | {k: same[0].settings.get(k) for k in keys}, same))
    return sorted(groups, key=lambda group: (group.env, -group.scores.mean() if group.counted else np.inf))


def _differing(runs: list[RunResult]) -> list[str]:
    keys = dict.fromkeys(key for run in runs for key in run.settings if key != "seed")
    varying = [key for key in keys if len(_split(runs, [key])) > 1]
    chosen = [key for key in varying if key not in BOOKKEEPING]
    if "tuned" in chosen:  # it stands for all that the preset changed
        chosen = [key for key in chosen if key == "tuned" or len(_split(runs, ["tuned", key])) > 2]

    # How a run was carried out counts only where it tells apart runs of one seed, as when it was swept.
    for key in varying:
        if key in BOOKKEEPING and len(_split(runs, [*chosen, key, "seed"])) > len(_split(runs, [*chosen, "seed"])):
            chosen.append(key)
    return chosen


def _split(runs: list[RunResult], keys: list[str]) -> list[list[RunResult]]:
    parts = defaultdict(list)
    for run in runs:
        parts[repr([run.settings.get(key) for key in keys])].append(run)
    return list(parts.values())


def _brief(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value).replace(", ", ",")

"""Reads runs' summaries."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlrun.config.keys import experiment_settings, with_added_keys
from rlrun.errors import ConfigError
from rlrun.runs import migrations
from rlrun.runs.folder import CONFIG, SUMMARY, SWEEP, in_use, read_config, read_json


@dataclass
class RunResult:
    folder: Path
    status: str  # a summary's, or one of: not started, killed, unreadable
    settings: dict[str, Any] = field(default_factory=dict)
    steps: int = 0
    score: float | None = None  # of the final policy; None unless the run finished
    evaluations: list[list[float]] = field(default_factory=list)
    error: str = ""
    summary: dict[str, Any] = field(default_factory=dict)

    def outline(self) -> dict[str, Any]:
        """Its summary, or one for a run that never wrote one."""
        named = {"algo": "algo.name", "env": "env.id", "seed": "seed"}
        known = {key: self.settings.get(setting) for key, setting in named.items()}
        return self.summary or known | {"steps": 0, "eval_return": None, "settings": self.settings, "evaluations": []}


def read_run(folder: Path, probe: bool = True) -> RunResult:
    """With `probe`, a run that says it is running is checked against its lock."""
    try:
        if not (folder / SUMMARY).exists():
            return RunResult(folder, "not started", experiment_settings(with_added_keys(read_config(folder))))
        summary = read_json(folder / SUMMARY)
        if summary["format"] == 1:
            config = {}
            with suppress(ConfigError):
                config = read_config(folder)
            summary = migrations.summary(summary, config)
        status = "killed" if summary["status"] == "running" and probe and not in_use(folder) else summary["status"]
        values = (summary[key] for key in ("settings", "steps", "eval_return", "evaluations"))
        return RunResult(folder, status, *values, summary["error"] or "", summary)  # type: ignore[call-arg]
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

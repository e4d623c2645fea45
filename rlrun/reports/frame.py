"""Runs' curves as one table."""

from pathlib import Path

import numpy as np
from pandas import DataFrame

from rlrun.errors import ConfigError
from rlrun.reports.groups import brief
from rlrun.reports.results import find_runs
from rlrun.reports.series import points, require_tag


def frame(folders: list[Path], tag: str) -> DataFrame:
    if not (runs := [run for run in find_runs(folders) if run.settings]):
        raise ConfigError(f"There are no runs in {', '.join(map(str, folders))}.")
    require_tag(runs, tag)
    keys = dict.fromkeys(key for run in runs for key in run.settings if key != "seed")
    differing = [key for key in keys if len({repr(run.settings.get(key)) for run in runs}) > 1]
    # Lists become text, so that they can be grouped by.
    plain = lambda x: brief(x) if isinstance(x, list) else x  # noqa: E731
    rows = [{"dir": str(run.folder)} | {k: plain(run.settings.get(k)) for k in ("seed", *differing)} for run in runs]
    curves = [points(run, tag) for run in runs]
    table = DataFrame(rows).iloc[np.repeat(range(len(runs)), [curve.shape[1] for curve in curves])]
    steps, values = np.concatenate(curves, 1)
    table.insert(1, "step", steps.astype(int))
    table.insert(2, "value", values)
    return table.reset_index(drop=True)

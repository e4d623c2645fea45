"""A curve of each run, and of each group."""

import numpy as np

from rlrun.errors import ConfigError, suggest
from rlrun.reports.groups import Group
from rlrun.reports.results import RunResult
from rlrun.runs import events

RETURN = "eval/return"
POINTS = 100


def points(run: RunResult, tag: str, x: str = "steps") -> np.ndarray:
    """Two rows: steps or seconds, and values."""
    curve = np.array(run.evaluations if tag == RETURN else events.scalars(run.folder, tag), float).reshape(-1, 2).T
    if x == "seconds":
        timeline = np.array(events.timeline(run.folder)).T
        curve = np.array([np.interp(curve[0], *timeline), curve[1]]) if timeline.shape[1] > 1 else curve[:, :0]
    return curve[:, np.argsort(curve[0], kind="stable")]


def require_tag(runs: list[RunResult], tag: str) -> None:
    if tag != RETURN and not any(events.scalars(run.folder, tag) for run in runs):
        known = sorted(set[str]().union(*(events.tags(run.folder) for run in runs[:20])))
        hint = suggest(tag, known) or f" There are: {', '.join(known)}."
        raise ConfigError(f"No run has the curve {tag}.{hint}")


def curves(group: Group, tag: str, x: str) -> tuple[np.ndarray, np.ndarray]:
    """An axis, and a row of values per run, as far as all of them got. Unfinished runs only if none finished."""
    found = [_thinned(curve) for run in group.counted or group.runs if (curve := points(run, tag, x)).size]
    if not found:
        return np.zeros(0), np.zeros((0, 0))
    start, end = max(at[0] for at, _ in found), min(at[-1] for at, _ in found)
    if start > end:  # they share no stretch, so show the one that got furthest
        found = [max(found, key=lambda curve: curve[0][-1])]
        start, end = found[0][0][[0, -1]]
    grid = np.unique(np.concatenate([at for at, _ in found]).clip(start, end))
    grid = grid if len(grid) <= POINTS else np.linspace(start, end, POINTS)
    return grid, np.array([np.interp(grid, *curve) for curve in found])


def _thinned(curve: np.ndarray) -> np.ndarray:
    """A dense one, such as that of each episode's return, as the means of equal stretches."""
    if curve.shape[1] <= POINTS + 1:
        return curve
    stretch = np.digitize(curve[0], np.linspace(curve[0, 0], curve[0, -1], POINTS // 2 + 1)[1:-1])
    counts = np.bincount(stretch)
    return np.array([np.bincount(stretch, row)[counts > 0] for row in curve]) / counts[counts > 0]

"""One figure for a setting across several tasks: the interquartile mean (Agarwal et al. 2021)."""

from typing import NamedTuple

import numpy as np

from rlrun.reports.groups import Group, words
from rlrun.reports.intervals import critical_value
from rlrun.reports.layout import Layout

RESAMPLES = 2000
SCALE = "On each task, 0 is the lowest and 1 the highest evaluation that any finished run had."


class Aggregate(NamedTuple):
    label: str
    by: str  # the value that its panels share, if they are split by a key
    value: float
    half: float | None  # of its 95% interval

    @property
    def title(self) -> str:
        return f"{self.label} {self.by}".strip()


def aggregates(layout: Layout) -> list[Aggregate]:
    """For the settings that have finished on every task, the best first. Empty if there is only one task."""
    settings: dict[tuple[str, str], list[Group]] = {}
    seen: dict[str, list[float]] = {}
    for panel in layout.panels.values():
        for label, group in panel.items():
            if group.counted:
                settings.setdefault(
                    (label, words({layout.by: group.value(layout.by)}) if layout.by else ""), []
                ).append(group)
                seen.setdefault(group.task, []).extend(x for run in group.counted for _, x in run.evaluations)
    scaled = lambda g: (g.scores - min(seen[g.task])) / (np.ptp(seen[g.task]) or 1)  # noqa: E731
    complete = {key: groups for key, groups in settings.items() if len(groups) == len(seen) > 1}
    found = [Aggregate(*key, *interquartile_mean(list(map(scaled, groups)))) for key, groups in complete.items()]
    return sorted(found, key=lambda aggregate: -aggregate.value)


def interquartile_mean(tasks: list[np.ndarray]) -> tuple[float, float | None]:
    """Of all scores, and half its 95% interval.

    Seeds are resampled within each task. The percentiles of that would be too narrow with few seeds, so its deviation
    goes into Student's interval.
    """
    value = float(_middle(np.concatenate(tasks)))
    if (fewest := min(map(len, tasks))) < 2:
        return value, None
    generator = np.random.default_rng(0)
    spread = [x.mean() + (x - x.mean()) * (len(x) / (len(x) - 1)) ** 0.5 for x in tasks]
    resampled = np.concatenate([generator.choice(x, (RESAMPLES, len(x))) for x in spread], 1)
    freedom = (fewest - 1) * max(1, len(tasks) // 2)  # only the tasks in the middle count
    return value, critical_value(freedom) * float(_middle(resampled).std())


def _middle(scores: np.ndarray) -> np.ndarray:
    """The mean of the middle half along the last axis. A score that straddles a quartile counts in part."""
    edges = np.linspace(0, 1, scores.shape[-1] + 1).clip(0.25, 0.75)
    return np.sort(scores) @ np.diff(edges) * 2

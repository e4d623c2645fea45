"""Draws learning curves, at the size of a paper's page."""

import io
import math
import textwrap
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from rlrun.reports.aggregate import Aggregate
from rlrun.reports.intervals import interval
from rlrun.reports.layout import Layout
from rlrun.reports.series import RETURN, curves

# Okabe and Ito's, which readers with any common colour blindness can tell apart. Their yellow is too pale for a line.
COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
STYLES = [{"color": colour, "linestyle": line} for line in ("-", (0, (5, 1, 1, 1))) for colour in COLOURS]
BANDS = 7  # curves in a panel, beyond which intervals would only hide each other
WIDTH = 7.0  # inches
NAMES = {RETURN: "evaluation return", "train/return": "training return", "eval/success": "evaluation success"}
LOOK: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "lines.linewidth": 1.3,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "text.parse_math": False,  # users' text stays text
    "text.usetex": False,
}


def pictures(layout: Layout, overall: list[Aggregate], tag: str = RETURN, x: str = "steps") -> dict[str, bytes]:
    """By their suffix."""
    with matplotlib.rc_context(LOOK):
        figure, files = _draw(layout, overall, tag, x), {"png": io.BytesIO(), "pdf": io.BytesIO()}
        for kind, file in files.items():
            figure.savefig(file, format=kind, dpi=200)
    return {kind: file.getvalue() for kind, file in files.items()}


def _draw(layout: Layout, overall: list[Aggregate], tag: str, x: str) -> Figure:
    styles, n = _styles(layout), max(1, len(layout.panels))
    columns = 2 if n == 4 else min(n, 3)
    rows, overall = math.ceil(n / columns), overall[: len(STYLES)]
    heights = [{1: 3.2, 2: 2.4, 3: 2.0}[columns]] * rows + [0.5 + 0.2 * len(overall)] * bool(overall)
    labels = {label: textwrap.shorten(label, 110, placeholder=" ...") for label in styles}
    across = max(1, min(5, 120 // (8 + max(map(len, labels.values()), default=0))))
    lines_of_legend = math.ceil(len(styles) / across) or 1
    across = math.ceil(len(styles) / lines_of_legend)
    figure = Figure(figsize=(WIDTH, sum(heights) + 0.35 + 0.17 * lines_of_legend), layout="constrained")
    parts: Any = figure.subfigures(2, height_ratios=[sum(heights[:-1]), heights[-1]]) if overall else [figure]
    seeds, ranges, unfinished, banded = set[int](), dict[str, list[Any]](), False, False
    for i, (title, panel) in enumerate(layout.panels.items()):
        axes, task = parts[0].add_subplot(rows, columns, i + 1), next(iter(panel.values())).task
        axes.set_title(textwrap.fill(title, 105 // columns))
        axes.set_xlabel({"steps": "environment steps", "seconds": "seconds"}[x] * (i >= n - columns))
        axes.set_ylabel(NAMES.get(tag, tag) * (i % columns == 0))
        axes.xaxis.set(
            major_formatter=EngFormatter(sep="") if x == "steps" else "{x:,g}",
            major_locator=MaxNLocator(4, steps=[1, 2, 5, 10]),
        )
        axes.margins(x=0.01)
        for label, group in panel.items():
            at, values = curves(group, tag, x)
            if not len(at):
                continue
            style = styles.get(label, {"color": "0.8", "linewidth": 0.6, "zorder": 1})
            style = style | ({} if group.counted else {"linestyle": ":"}) | {"marker": "o" * (len(at) < 3)}
            axes.plot(at, values.mean(0), **style)
            if len(values) > 1 and len(panel) <= BANDS and label in styles:
                axes.fill_between(at, *interval(values), color=style["color"], alpha=0.13, linewidth=len(at) == 1)
                banded = True
            seeds.add(len(values))
            unfinished |= not group.counted
            ranges.setdefault(task, []).append((axes, values.min(), values.max()))
    for shared in ranges.values():  # a task's panels have one scale, and it is that of the runs, not of the intervals
        all_axes, lows, highs = zip(*shared, strict=True)
        if np.isfinite(margin := 0.05 * (max(highs) - min(lows))) and margin:
            for axes in all_axes:
                axes.set_ylim(min(lows) - margin, max(highs) + margin)
    if overall:
        _draw_overall(parts[1].add_subplot(), overall, styles)
    if seeds:
        count = f"{min(seeds)} to {max(seeds)}" if len(seeds) > 1 else str(max(seeds))
        about = "One seed each" if seeds == {1} else f"Mean of {count} seeds" + ", with its 95% interval" * banded
        about += ". Dotted: unfinished" * unfinished + ". Grey: lower settings" * (len(styles) < len(layout.labels))
        lines = [Line2D([], [], **style) for style in styles.values()]
        figure.legend(lines, labels.values(), loc="outside lower center", ncols=across, frameon=False, title=about)
    return figure


def _draw_overall(axes: Any, overall: list[Aggregate], styles: dict[str, dict[str, Any]]) -> None:
    for row, found in enumerate(overall):
        colour = styles.get(found.label, {"color": "0.6"})["color"]
        axes.errorbar(found.value, row, xerr=found.half, color=colour, marker="o", capsize=3)
    axes.update_datalim([(0, 0), (1, 0)])  # the whole scale, or a trifling gap would fill the page
    axes.autoscale_view()
    axes.set_yticks(range(len(overall)), [textwrap.shorten(found.title, 50, placeholder=" ...") for found in overall])
    axes.set(xlabel="interquartile mean of normalised final returns, over all tasks", ylim=(len(overall) - 0.4, -0.6))


def _styles(layout: Layout) -> dict[str, dict[str, Any]]:
    """A setting has the same in every panel. If there are too many, those that rank best get one."""
    ranks = sorted((rank, label) for panel in layout.panels.values() for rank, label in enumerate(panel))
    kept = list(dict.fromkeys(label for _, label in ranks))[: len(STYLES)]
    return dict(zip((label for label in layout.labels if label in kept), STYLES, strict=False))

"""Writes report.html, curves.png and results.csv, and prints the same ranking."""

import base64
import csv
import io
import math
from html import escape
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from rich import box
from rich.table import Table

from rlrun.reports.groups import Group, group_runs
from rlrun.reports.intervals import interval
from rlrun.reports.results import RunResult
from rlrun.runs.display import Display
from rlrun.runs.folder import make_folder, replacing
from rlrun.system.console import figure as digits

COLOURED = 10  # settings per environment; the rest are grey
HEADINGS = ["rank", "environment", "setting", "preset", "steps", "seeds", "final return", "95% interval", "not counted"]
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em; color: #222 }
img { max-width: 100% } table { border-collapse: collapse } p { color: #555 }
th, td { padding: .3em .8em; border-bottom: 1px solid #ddd; text-align: left; overflow-wrap: anywhere }
th, .ranking td:not(:nth-child(3)) { white-space: nowrap } .ranking :is(td, th):nth-child(n+5) { text-align: right }
"""


def write_report(runs: list[RunResult], folder: Path) -> Path:
    groups = group_runs(runs)
    picture, notes = plot(groups), _notes(groups, runs)
    page = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>rlrun report</title><style>{STYLE}</style>
<h1>{len(runs)} runs, {len(groups)} settings</h1>
<img alt="Learning curves" src="data:image/png;base64,{base64.b64encode(picture).decode()}">
<p>Evaluation returns: the mean over seeds with its 95% interval (Student's), as far as every seed got.
A dashed line has no finished run yet.</p>
<h2>Ranking</h2>
<p>By the final policy of finished runs. Each task has a ranking of its own.</p>
{_html_table(HEADINGS, _ranking(groups), "ranking")}
{"<h2>Runs to know about</h2>" + _html_table(["run", "state", "steps", "detail"], notes, "") if notes else ""}
</html>"""
    make_folder(folder)
    for name, content in {
        "curves.png": picture,
        "results.csv": _csv(groups).encode(),
        "report.html": page.encode(),
    }.items():
        with replacing(folder / name) as file:
            file.write(content)
    return folder / "report.html"


def print_results(runs: list[RunResult], display: Display) -> None:
    groups = group_runs(runs)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for heading in HEADINGS:
        table.add_column(heading, overflow="fold", justify="left" if heading in HEADINGS[1:4] else "right")
    for row in _ranking(groups):
        table.add_row(*row)
    display.console.print(table, soft_wrap=False)
    for name, state, steps, detail in _notes(groups, runs):
        display.say(f"{name}: {state} at step {steps}. {detail}".strip())


def plot(groups: list[Group]) -> bytes:
    envs = list(dict.fromkeys(group.task for group in groups)) or [""]
    columns = 1 if len(envs) == 1 else 2
    rows = math.ceil(len(envs) / columns)
    figure = Figure(figsize=(11, 5.5 * rows if columns == 1 else 4.4 * rows), layout="constrained")
    for i, env in enumerate(envs, 1):
        axes = figure.add_subplot(rows, columns, i, xlabel="environment steps", ylabel="evaluation return")
        axes.set_title(env, parse_math=False)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
        lines, labels = [], []
        for rank, group in enumerate(group for group in groups if group.task == env):
            steps, returns = group.curves()
            if not len(steps):
                continue
            style = {"linestyle": "-" if group.counted else "--", "marker": "o" if len(steps) < 3 else ""}
            if rank >= COLOURED:
                axes.plot(steps, returns.mean(0), color="0.8", linewidth=0.6, zorder=1, **style)  # type: ignore[arg-type]
                continue
            lines += axes.plot(steps, returns.mean(0), color=f"C{rank}", zorder=20 - rank, **style)  # type: ignore[arg-type]
            labels.append(f"{rank + 1}. {group.label[: 110 // columns]} (n={len(returns)})")
            axes.fill_between(steps, *interval(returns), color=f"C{rank}", alpha=0.15, linewidth=2 * (len(steps) == 1))
        if lines:
            legend = axes.legend(lines, labels, fontsize=8, frameon=False, loc="upper left", bbox_to_anchor=(0, -0.13))
            for text in legend.get_texts():
                text.set_parse_math(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()


def _ranking(groups: list[Group]) -> list[list[str]]:
    rows, ranks = [], dict.fromkeys((group.task for group in groups), 0)
    for group in groups:
        ranks[group.task] += 1
        n = len(group.counted)
        rank, mean = (str(ranks[group.task]), digits(group.scores.mean())) if n else ("-", "-")
        spread = " to ".join(map(digits, interval(group.scores))) if n > 1 else "-"
        about = [group.task, group.label, group.preset, f"{group.runs[0].settings['steps']:,}"]
        rows.append([rank, *about, str(n), mean, spread, str(len(group.runs) - n or "")])
    return rows


def _notes(groups: list[Group], runs: list[RunResult]) -> list[list[str]]:
    notes = [(run, run.status, run.error) for run in runs if run.score is None]
    for group in groups:
        longest = max((run.steps for run in group.counted), default=0)
        for run in group.runs:
            if run.score is not None and run not in group.counted:
                notes.append((run, "not counted", "Another run has the same setting and seed."))
            elif run.score is not None and run.steps < 0.99 * longest:
                notes.append((run, "shorter", f"Other seeds of its setting made {longest:,} steps."))
    return [[str(run.folder), state, f"{run.steps:,}", detail] for run, state, detail in notes]


def _html_table(headings: list[str], rows: list[list[str]], style: str) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "\n".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    return f'<table class="{style}"><tr>{head}</tr>\n{body}</table>'


def _csv(groups: list[Group]) -> str:
    keys = list(
        dict.fromkeys(key for group in groups for key in group.differences if key not in ("algo.name", "steps"))
    )
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(
        map(_inert, ["env", "algo", *keys, "preset", "steps", "seeds", "mean", "std", "low", "high", "not_counted"])
    )
    for group in groups:
        scores, settings = group.scores, group.runs[0].settings | group.differences
        spread = [scores.std(ddof=1), *interval(scores)] if len(scores) > 1 else [None] * 3
        numbers = [len(scores), scores.mean() if len(scores) else None, *spread, len(group.runs) - len(scores)]
        writer.writerow(
            map(
                _inert,
                [group.env, settings["algo.name"], *map(settings.get, keys), group.preset, settings["steps"], *numbers],
            )
        )
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """Keep a spreadsheet from reading text as a formula."""
    return (
        f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else cell
    )

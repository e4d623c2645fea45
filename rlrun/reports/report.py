"""Writes report.html with its figure and tables, and prints the same ranking."""

import base64
import csv
import io
import os
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rich import box
from rich.table import Table

from rlrun.reports.aggregate import SCALE, Aggregate, aggregates
from rlrun.reports.figure import pictures
from rlrun.reports.groups import Group, group_runs
from rlrun.reports.intervals import interval
from rlrun.reports.latex import latex
from rlrun.reports.layout import arrange
from rlrun.reports.results import RunResult
from rlrun.reports.series import RETURN
from rlrun.runs.display import Display
from rlrun.runs.folder import make_folder, replacing
from rlrun.system.console import figure as digits

OVERALL = ["setting", "IQM over all tasks", "95% interval"]
HEADINGS = ["rank", "environment", "setting", "preset", "steps", "seeds", "final return", "95% interval", "not counted"]
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em; color: #222 }
img { max-width: 100% } table { border-collapse: collapse } p { color: #555 }
th, td { padding: .3em .8em; border-bottom: 1px solid #ddd; text-align: left; overflow-wrap: anywhere }
th, .ranking td:not(:nth-child(3), :last-child) { white-space: nowrap }
.ranking :is(td, th):nth-child(n+5) { text-align: right }
"""


def write_report(
    runs: list[RunResult], folder: Path, by: str | None = None, tag: str = RETURN, x: str = "steps"
) -> Path:
    groups = group_runs(runs)
    layout = arrange(groups, by)
    overall, notes = aggregates(layout), _notes(groups, runs)
    drawn = pictures(layout, overall, tag, x)
    ranking = [
        [*map(escape, row), " ".join(_link(run.folder, folder, run.settings["seed"]) for run in group.runs)]
        for row, group in zip(_ranking(groups), groups, strict=True)
    ]
    across = _html_table(OVERALL, [list(map(escape, row)) for row in _overall(overall)], "")
    others = [[_link(run, folder, run), *map(escape, rest)] for run, *rest in notes]
    page = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>rlrun report</title><style>{STYLE}</style>
<h1>{len(runs)} runs, {len(groups)} settings</h1>
<img alt="Learning curves" src="data:image/png;base64,{base64.b64encode(drawn["png"]).decode()}">
<p>Each curve goes as far as all its seeds got. Intervals are Student's.
Also as <a href="curves.pdf">PDF</a>, <a href="results.tex">LaTeX</a> and <a href="results.csv">CSV</a>.</p>
{f"<h2>Across tasks</h2><p>The interquartile mean of normalised final returns. {SCALE}</p>{across}" * bool(overall)}
<h2>Ranking</h2>
<p>By the final policy of finished runs. Each task has a ranking of its own.</p>
{_html_table([*HEADINGS, "runs, by seed"], ranking, "ranking")}
{"<h2>Runs to know about</h2>" + _html_table(["run", "state", "steps", "detail"], others, "") if notes else ""}
</html>"""
    texts = {"results.csv": _csv(groups), "results.tex": latex(layout, overall), "report.html": page}
    make_folder(folder)
    for name, content in ({f"curves.{kind}": x for kind, x in drawn.items()} | texts).items():
        with replacing(folder / name) as file:
            file.write(content.encode() if isinstance(content, str) else content)
    return folder / "report.html"


def print_results(runs: list[RunResult], display: Display) -> None:
    groups = group_runs(runs)
    overall = _overall(aggregates(arrange(groups)))
    for headings, rows in [(HEADINGS, _ranking(groups)), *[(OVERALL, overall)] * bool(overall)]:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False)
        for heading in headings:
            table.add_column(heading, overflow="fold", justify="left" if heading in HEADINGS[1:4] else "right")
        for row in rows:
            table.add_row(*row)
        display.console.print(table, soft_wrap=False)
    for name, state, steps, detail in _notes(groups, runs):
        display.say(f"{name}: {state} at step {steps}. {detail}".strip())


def _ranking(groups: list[Group]) -> list[list[str]]:
    rows, ranks = [], dict.fromkeys((group.task for group in groups), 0)
    for group in groups:
        ranks[group.task] += 1
        n = len(group.counted)
        rank, mean = (str(ranks[group.task]), digits(group.scores.mean())) if n else ("-", "-")
        spread = " to ".join(map(digits, interval(group.scores))) if n > 1 else "-"
        about = [
            group.task,
            f"{group.name}: {group.label}" if group.name else group.label,
            group.preset,
            f"{group.runs[0].settings['steps']:,}",
        ]
        rows.append([rank, *about, str(n), mean, spread, str(len(group.runs) - n or "")])
    return rows


def _overall(overall: list[Aggregate]) -> list[list[str]]:
    spreads = ["-" if x.half is None else f"{x.value - x.half:.2f} to {x.value + x.half:.2f}" for x in overall]
    return [[x.title, f"{x.value:.2f}", spread] for x, spread in zip(overall, spreads, strict=True)]


def _notes(groups: list[Group], runs: list[RunResult]) -> list[list[str]]:
    notes = [(run, run.status, run.error) for run in runs if run.score is None]
    notes += [(run, "hint", hint) for run in runs for hint in run.summary.get("hints", ())]
    for group in groups:
        longest = max((run.steps for run in group.counted), default=0)
        for run in group.runs:
            if run.score is not None and run not in group.counted:
                notes.append((run, "not counted", "Another run has the same setting and seed."))
            elif run.score is not None and run.steps < 0.99 * longest:
                notes.append((run, "shorter", f"Other seeds of its setting made {longest:,} steps."))
    return [[str(run.folder), state, f"{run.steps:,}", detail] for run, state, detail in notes]


def _link(run: Path | str, page: Path, text: Any) -> str:
    """Relative, so that it survives when the whole folder moves."""
    try:
        address = quote(Path(os.path.relpath(Path(run).resolve(), page.resolve())).as_posix())
    except ValueError:  # on another drive
        address = Path(run).resolve().as_uri()
    return f'<a href="{address}/">{escape(str(text))}</a>'


def _html_table(headings: list[str], rows: list[list[str]], style: str) -> str:
    """The cells are HTML."""
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "\n".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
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

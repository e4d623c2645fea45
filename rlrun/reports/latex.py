"""The final returns as a table for a paper. It needs no package, and looks better with booktabs."""

import math

from rlrun.reports.aggregate import SCALE, Aggregate
from rlrun.reports.groups import Group, words
from rlrun.reports.intervals import interval
from rlrun.reports.layout import Layout

ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {"[": "{[}", "]": "{]}", "*": "{*}"}
WORDS = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
ESCAPES |= {character: f"\\text{word}{{}}" for character, word in WORDS.items()}
COLUMNS = 4  # that a page has room for


def latex(layout: Layout, overall: list[Aggregate]) -> str:
    """A row for each setting and a column for each panel, or the other way round if that is narrower."""
    groups = [group for panel in layout.panels.values() for group in panel.values() if group.counted]
    tasks = {group.task for group in groups}
    cells: dict[str, dict[str, str]] = {}
    for title, panel in layout.panels.items():
        if len(tasks) == 1 and layout.by:
            title = words({layout.by: next(iter(panel.values())).value(layout.by)})
        cells[title] = {label: _cell(group, groups) for label, group in panel.items() if group.counted}
    for found in overall:
        cells.setdefault(f"IQM {found.by}".strip(), {})[found.label] = _number(found.value, found.half, 2)
    table = [["", *map(escape, cells)]]
    table += [[escape(label), *(column.get(label, "--") for column in cells.values())] for label in layout.labels]
    if len(cells) > max(COLUMNS, len(layout.labels)):
        table = [list(row) for row in zip(*table, strict=True)]
    head, *body = (f"    {' & '.join(row)} \\\\" for row in table)
    lines = [
        *(rf"\providecommand{{\{rule}rule}}{{\hline}}" for rule in ("top", "mid", "bottom")),
        r"\begin{table}[htbp]",
        r"  \centering",
        rf"  \caption{{{_caption(groups, tasks, overall)}}}",
        r"  \smallskip",
        rf"  \begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}",
        *(r"    \toprule", head, r"    \midrule", *body, r"    \bottomrule"),
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def escape(text: str) -> str:
    return "".join(ESCAPES.get(character, character) for character in " ".join(text.split()))


def _cell(group: Group, groups: list[Group]) -> str:
    peers = [other for other in groups if other.task == group.task]
    largest = max(abs(other.scores.mean()) for other in peers)
    decimals = max(0, 2 - math.floor(math.log10(largest))) if largest else 0
    half = group.scores.mean() - interval(group.scores)[0] if len(group.counted) > 1 else None
    budget = f" ({_budget(group):,} steps)" * (len(set(map(_budget, peers))) > 1)
    return _number(group.scores.mean(), half, decimals) + budget


def _number(mean: float, half: float | None, decimals: int) -> str:
    return "$" + r" \pm ".join(f"{x:z,.{decimals}f}".replace(",", "{,}") for x in (mean, half) if x is not None) + "$"


def _caption(groups: list[Group], tasks: set[str], overall: list[Aggregate]) -> str:
    seeds, budgets = sorted({len(group.counted) for group in groups}) or [0], set(map(_budget, groups))
    algos = {group.value("algo.name") for group in groups}
    text = "Final return" + (f" of {escape(*algos)}" if len(algos) == 1 else "")
    text += (f" on {escape(*tasks)}" if len(tasks) == 1 else "") + (
        f" after {min(budgets):,} steps" if len(budgets) == 1 else ""
    )
    count = f"{seeds[0]} to {seeds[-1]}" if seeds[1:] else str(seeds[0])
    text += ", from one seed." if seeds == [1] else rf": the mean of {count} seeds, with its 95\% interval (Student's)."
    return text + f" IQM is the interquartile mean of normalised returns over all tasks. {SCALE}" * bool(overall)


def _budget(group: Group) -> int:
    return int(group.value("steps"))

"""Draws docs/curves.png from docs/curves.csv. Given folders of runs, it first rewrites the table from them.

python benchmarks/curves.py [DIR...]
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

from rlrun.sweeps.report import plot
from rlrun.sweeps.results import RunResult, find_runs, group_runs

DOCS = Path(__file__).resolve().parents[1] / "docs"
KEYS = "env.id", "algo.name", "precision", "seed"

if sys.argv[1:]:
    with (DOCS / "curves.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*KEYS, "step", "return"])
        for run in find_runs(map(Path, sys.argv[1:])):
            writer.writerows([*map(run.settings.get, KEYS), step, round(score)] for step, score in run.evaluations)

curves = defaultdict(list)
with (DOCS / "curves.csv").open(newline="") as file:
    for row in csv.DictReader(file):
        curves[tuple(row[key] for key in KEYS)].append([int(row["step"]), int(row["return"])])
runs = [
    RunResult(Path(), "finished", dict(zip(KEYS, values, strict=True)), *curve[-1], curve)
    for values, curve in curves.items()
]
(DOCS / "curves.png").write_bytes(plot(group_runs(runs)))

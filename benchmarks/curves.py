"""Draws docs/curves.png from docs/curves.csv. Runs in the given folders first replace the table's curves of their kind.

python benchmarks/curves.py [DIR...]
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

from rlrun.reports.groups import group_runs
from rlrun.reports.report import plot
from rlrun.reports.results import RunResult, find_runs

DOCS = Path(__file__).resolve().parents[1] / "docs"
KEYS = "env.id", "algo.name", "precision", "seed"

curves = defaultdict(list)
with (DOCS / "curves.csv").open(newline="") as file:
    for row in csv.DictReader(file):
        curves[tuple(row[key] for key in KEYS)].append([int(row["step"]), int(row["return"])])

if sys.argv[1:]:
    new = {
        tuple(str(run.settings[key]) for key in KEYS): [[step, round(score)] for step, score in run.evaluations]
        for run in find_runs(map(Path, sys.argv[1:]))
    }
    kinds = {values[:2] for values in new}  # an environment and an algorithm
    curves = {values: curve for values, curve in curves.items() if values[:2] not in kinds} | new
    with (DOCS / "curves.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*KEYS, "step", "return"])
        writer.writerows([*values, *point] for values, curve in curves.items() for point in curve)

runs = [
    RunResult(Path(), "finished", dict(zip(KEYS, values, strict=True)), *curve[-1], curve)
    for values, curve in curves.items()
]
(DOCS / "curves.png").write_bytes(plot(group_runs(runs)))

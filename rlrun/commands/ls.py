"""rlrun ls"""

import json
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from rlrun.config.keys import family
from rlrun.reports.results import RunResult, find_runs
from rlrun.system.console import columns, figure

Row = dict[str, Any]
ORDERS: dict[str, Callable[[Row], Any]] = {
    "time": lambda row: row["started"],
    "return": lambda row: (row["eval_return"] is None, -(row["eval_return"] or 0)),
    **{key: lambda row, key=key: str(row[key] or "").lower() for key in ("name", "algo", "env")},  # type: ignore[misc]
}


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("rlrun ls", description="List the runs in or below the given folders.")
    parser.add_argument("folders", type=Path, nargs="*", help="default: outputs")
    parser.add_argument("--env", metavar="ID", help="with no version, any")
    parser.add_argument("--algo", metavar="NAME")
    parser.add_argument("--tag", action="append", default=[], help="may be repeated; a run must have all")
    parser.add_argument(
        "--sort", choices=ORDERS, default="time", help="time has the newest last, return the best first"
    )
    parser.add_argument("--json", action="store_true", help="print a list of objects")
    args = parser.parse_intermixed_args(arguments)
    folders = args.folders or [Path("outputs")] * Path("outputs").is_dir()
    rows = sorted((row for row in map(_row, find_runs(folders)) if _wanted(row, args)), key=ORDERS[args.sort])
    if args.json:
        print(json.dumps(rows, indent=1))
    elif rows:
        headings = ["started", "name", "tags", "algo", "env", "seed", "steps", "status", "return", "dir"]
        print(columns([headings, *map(_cells, rows)], right={"seed", "steps", "return"}))
    else:
        print(f"There are no such runs in {', '.join(map(str, args.folders or ['outputs']))}.")


def _row(run: RunResult) -> Row:
    get = run.settings.get
    written = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(run.folder.stat().st_mtime))
    labels = {"dir": str(run.folder), "name": get("name"), "tags": get("tags") or []}
    what = {"algo": get("algo.name"), "env": get("env.id"), "seed": get("seed")}
    outcome = {"status": run.status, "eval_return": run.score, "steps": run.steps}
    return labels | what | outcome | {"started": run.summary.get("started", written)}


def _wanted(row: Row, args: Namespace) -> bool:
    env = (row["env"] or "").lower()
    return (
        (not args.env or args.env.lower() in (env, env.rpartition(":")[2], family(env)))
        and (not args.algo or args.algo.lower() == (row["algo"] or "").lower())
        and set(args.tag) <= set(row["tags"])
    )


def _cells(row: Row) -> list[Any]:
    started = datetime.fromisoformat(row["started"]).astimezone().strftime("%Y-%m-%d %H:%M")
    score = None if row["eval_return"] is None else figure(row["eval_return"])
    what = [row[key] for key in ("algo", "env", "seed")]
    return [started, row["name"], ",".join(row["tags"]), *what, f"{row['steps']:,}", row["status"], score, row["dir"]]

"""rlrun report"""

import os
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from rlrun.errors import ConfigError
from rlrun.reports.report import print_results, write_report
from rlrun.reports.results import find_runs
from rlrun.reports.series import RETURN, require_tag
from rlrun.runs.display import Display


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("rlrun report", description="Compare all runs in or below the given folders.")
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="default: the folder, if it is one and is writable, else ./report"
    )
    parser.add_argument("--by", metavar="KEY", help="a panel for each value of this setting")
    parser.add_argument("--tag", default=RETURN, help="the curve to draw, as TensorBoard names it")
    parser.add_argument("--x", choices=["steps", "seconds"], default="steps")
    args = parser.parse_intermixed_args(arguments)
    runs = find_runs(args.folders)
    if not runs:
        raise ConfigError(f"There are no runs in {', '.join(map(str, args.folders))}.")
    require_tag(runs, args.tag)
    own = len(args.folders) == 1 and os.access(args.folders[0], os.W_OK)
    page = write_report(runs, args.out or (args.folders[0] if own else Path("report")), args.by, args.tag, args.x)
    print_results(runs, display := Display())
    display.say(f"Report: {page}")

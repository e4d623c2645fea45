"""rlrun report"""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from rlrun.errors import ConfigError
from rlrun.runs.display import Display
from rlrun.sweeps.report import print_results, write_report
from rlrun.sweeps.results import find_runs


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("rlrun report", description="Compare all runs in or below the given folders.")
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: the folder, if there is one, else ./report")
    args = parser.parse_args(arguments)
    runs = find_runs(args.folders)
    if not runs:
        raise ConfigError(f"There are no runs in {', '.join(map(str, args.folders))}.")
    page = write_report(runs, args.out or (args.folders[0] if len(args.folders) == 1 else Path("report")))
    display = Display()
    print_results(runs, display)
    display.say(f"Report: {page}")

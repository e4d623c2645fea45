"""rlrun resume"""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from rlrun.errors import ConfigError
from rlrun.runs.display import Display
from rlrun.runs.folder import SWEEP, holds_run, read_json


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("rlrun resume", description="Continue a run, or every unfinished job of a sweep.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*", default=[], help="key=value, such as steps=2e6 to extend a run")
    args = parser.parse_args(arguments)
    if not holds_run(args.folder):
        raise ConfigError(f"{args.folder} holds no run and no sweep.")

    if not (args.folder / SWEEP).exists():
        from rlrun.job import Job, run_alone

        with Display() as display:
            run_alone(Job(args.folder, overrides=args.overrides), display)
    elif search := read_json(args.folder / SWEEP).get("search"):
        from rlrun.main import new_hydra, task

        if refused := [text for text in args.overrides if not text.startswith("hydra.sweeper.trials=")]:
            raise ConfigError(f"{refused[0]}: only hydra.sweeper.trials can change in a search that has begun.")
        command = search["command"]
        quoted = str(args.folder).replace("'", "\\'")
        overrides = [*command["overrides"], *args.overrides, f"hydra.sweep.dir='{quoted}'"]
        new_hydra(command["config_dirs"]).multirun(command["config_name"], task, overrides)
    else:
        from rlrun.sweeps.sweep import open_sweep

        with open_sweep(args.folder, {}) as sweep:
            sweep.run(sweep.folders(), args.overrides)
            sweep.conclude()

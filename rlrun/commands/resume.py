"""rlrun resume"""

from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlrun.errors import ConfigError
from rlrun.runs.display import Display
from rlrun.runs.folder import SWEEP, holds_run, read_json
from rlrun.runs.origin import is_sealed
from rlrun.system.imports import import_for_good


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("rlrun resume", description="Continue a run, or every unfinished job of a sweep.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*", default=[], help="key=value, such as steps=2e6 to extend a run")
    args = parser.parse_args(arguments)
    if not holds_run(args.folder):
        raise ConfigError(f"{args.folder} holds no run and no sweep.")

    if not (args.folder / SWEEP).exists():
        import_for_good("rlrun.training.job")
        from rlrun.training.job import run_alone
        from rlrun.training.opening import Job

        with Display() as display:
            run_alone(Job(args.folder, overrides=args.overrides), display)
    elif search := read_json(args.folder / SWEEP).get("search"):
        _resume_search(args.folder, search, args.overrides)
    else:
        from rlrun.sweeps.sweep import open_sweep

        with open_sweep(args.folder, {}) as sweep:
            sweep.run(sweep.folders(), args.overrides)
            sweep.conclude()


def _resume_search(folder: Path, search: dict[str, Any], given: list[str]) -> None:
    """Its stored command could have Hydra call anything. Unless this user wrote it, only its config is used."""
    from rlrun.commands.train import task
    from rlrun.config.hydra.app import App
    from rlrun.config.hydra.loader import typed
    from rlrun.config.keys import key_of
    from rlrun.sweeps.search import Search

    if refused := [text for text in given if not text.startswith("hydra.sweeper.trials=")]:
        raise ConfigError(f"{refused[0]}: only hydra.sweeper.trials can change in a search that has begun.")
    command, quoted = search["command"], folder.absolute().as_posix().replace("'", "\\'")
    app, more = App(command["config_dirs"], command["config_name"]), [*given, f"hydra.sweep.dir='{quoted}'"]
    if is_sealed(command, search.get("seal")):
        app.sweep([*command["overrides"], *more], task)
        return
    own = ("hydra.sweeper.", "hydra/sweeper", "hydra.sweep.subdir", "hydra.launcher.cores", "hydra.launcher.stack")
    kept = [
        text for text in command["overrides"] if not key_of(text).startswith("hydra") or key_of(text).startswith(own)
    ]
    master = app.compose([*kept, *more], sweep=True)
    Search(app.context(), task, master, typed(master.hydra.overrides.task), trusted=False).run()

"""The command line: Hydra composes a config, from which a job builds its agent and trains."""

import os
import sys

if __name__ == "__main__":
    sys.path[0] = os.path.dirname(sys.path[0])  # as a script, import from the checkout, not from inside the package

import importlib
import io
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stderr
from pathlib import Path

from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from hydra.version import setbase
from omegaconf import DictConfig

from rlrun.config.check import check_composed
from rlrun.config.loader import Loader, typed
from rlrun.errors import ConfigError, Error, Interrupted, suggest
from rlrun.runs.folder import SUMMARY, SWEEP, holds_run, make_folder, read_json, shown

COMMANDS = {"resume": "resume", "eval": "evaluate", "export": "export", "report": "report"}


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Idle threads spin for about 0.1 ms, not several: enough within a step, and no burden on runs beside this one.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        if arguments and arguments[0] in COMMANDS:
            importlib.import_module(f"rlrun.commands.{COMMANDS[arguments[0]]}").main(arguments[1:])
        else:
            launch(arguments)
    except (Error, HydraException) as error:
        print(error if isinstance(error, Interrupted) else f"rlrun: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ConfigError) else 3 if isinstance(error, Interrupted) else 1)
    except KeyboardInterrupt:
        sys.exit(130)


def launch(arguments: Sequence[str]) -> None:
    parser = get_args_parser()
    parser.prog = "rlrun"
    args = parser.parse_intermixed_args(arguments)
    if args.overrides and "=" not in (word := args.overrides[0]) and word[:1] != "~":
        raise ConfigError(f"{word} is neither a command nor of the form key=value.{suggest(word, COMMANDS)}")
    hydra = new_hydra([folder for folder in (args.config_dir, args.config_path) if folder])
    name, overrides = args.config_name or "config", args.overrides
    if args.help:
        hydra.app_help(name, parser, args)
    elif args.hydra_help:
        hydra.hydra_help(name, parser, args)
    elif args.cfg:
        hydra.show_cfg(name, overrides, args.cfg, args.package, args.resolve)
    elif args.info:
        hydra.show_info(args.info, name, overrides)
    elif args.shell_completion:
        hydra.shell_completion(name, overrides)
    elif args.multirun or (cfg := hydra.compose_config(name, overrides, RunMode.RUN)).hydra.mode == RunMode.MULTIRUN:
        hydra.multirun(name, task, overrides)
    else:
        check_composed(cfg)  # before Hydra makes a folder
        make_folder(Path(cfg.hydra.run.dir))
        run_one(hydra, name, overrides)


def run_one(hydra: Hydra, name: str, overrides: list[str]) -> None:
    """Mutes the "Error executing job" that Hydra prints before any message of ours, even for a clean stop."""

    def muting(composed: DictConfig) -> float:
        try:
            return task(composed)
        except Error:
            muted.enter_context(redirect_stderr(io.StringIO()))
            raise

    with ExitStack() as muted:
        hydra.run(name, muting, overrides)


def new_hydra(config_dirs: Sequence[str | Path]) -> Hydra:
    setbase("1.3")
    return Hydra("rlrun", Loader(config_dirs))


def task(composed: DictConfig) -> float:
    """One run, alone or as a job under one of Hydra's other launchers. Returns its final evaluation."""
    config, hydra = check_composed(composed), HydraConfig.get()

    from rlrun.job import Job, run_alone
    from rlrun.runs.display import Display

    folder = shown(Path(hydra.runtime.output_dir))
    job = Job(folder, config, typed(hydra.overrides.task))  # type: ignore[arg-type]
    if hydra.mode == RunMode.MULTIRUN and holds_run(folder):
        if not (Path(hydra.sweep.dir, SWEEP).exists() or os.environ.get("SLURM_RESTART_COUNT")):
            raise ConfigError(f"{folder} already holds a run.")
        job = Job(folder)  # planned by the sweep, and perhaps begun: a requeued job resumes itself
    with Display() as display:
        run_alone(job, display)
    return float(read_json(folder / SUMMARY)["eval_return"])


if __name__ == "__main__":
    from rlrun import main as imported  # launchers pickle `task` by its module's name

    imported.main()

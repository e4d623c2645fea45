"""rlrun, and rlrun -m: Hydra composes a config, from which a job builds its agent and trains."""

import os
from collections.abc import Sequence
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from rlrun.config.hydra.app import App, checked, origin_of, to_config
from rlrun.config.hydra.loader import typed
from rlrun.errors import ConfigError, Interrupted, StopSweep, suggest
from rlrun.main import COMMANDS
from rlrun.runs.folder import SUMMARY, SWEEP, holds_run, make_folder, read_json, shown
from rlrun.system.imports import allow_imports_from, import_for_good


def main(arguments: Sequence[str]) -> None:
    args = App.parser().parse_intermixed_args(arguments)
    if args.overrides and "=" not in (word := args.overrides[0]) and word[:1] != "~":
        raise ConfigError(f"{word} is neither a command nor of the form key=value.{suggest(word, COMMANDS)}")
    app = App([folder for folder in (args.config_dir, args.config_path) if folder], args.config_name)
    if app.inform(args):
        return
    if args.multirun or (composed := app.compose(args.overrides)).hydra.mode == RunMode.MULTIRUN:
        app.sweep(args.overrides, task)
    else:
        make_folder(checked(composed)[0])  # before Hydra does, with a traceback
        app.run(composed, task)


def task(composed: DictConfig) -> float:
    """One run, alone or as a job under one of Hydra's other launchers. Returns its final evaluation."""
    config, hydra = to_config(composed), HydraConfig.get()

    import_for_good("rlrun.training.job")
    from rlrun.runs.display import Display
    from rlrun.training.job import run_alone
    from rlrun.training.opening import Job

    folder, origin = Path(hydra.runtime.output_dir), origin_of(hydra)
    allow_imports_from(origin.folder)  # a launcher may have started this process elsewhere
    if config.init_from:
        config = config.changed({"init_from": os.path.join(origin.folder, os.path.expanduser(config.init_from))})
    job = Job(folder, config, typed(hydra.overrides.task), origin=origin)  # type: ignore[arg-type]
    in_sweep = hydra.mode == RunMode.MULTIRUN
    if in_sweep and holds_run(folder):
        if not (Path(hydra.sweep.dir, SWEEP).exists() or os.environ.get("SLURM_RESTART_COUNT")):
            raise ConfigError(f"{shown(folder)} already holds a run.")
        job = Job(folder, origin=origin)  # planned by the sweep, and perhaps begun: a requeued job resumes itself
    try:
        with Display() as display:
            run_alone(job, display)
    except Interrupted as error:
        if in_sweep and hydra.launcher._target_.endswith(".BasicLauncher"):
            raise StopSweep(str(error)) from None
        raise
    return float(read_json(folder / SUMMARY)["eval_return"])

"""The Python interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.types import RunMode

from rlrun.config.check import check_composed
from rlrun.envs.make import FROM_FUNCTION, EnvFunction
from rlrun.errors import ConfigError
from rlrun.job import Job, run_alone
from rlrun.main import new_hydra
from rlrun.policy import Policy
from rlrun.runs.display import Display
from rlrun.runs.folder import SUMMARY, make_folder, read_json


@dataclass
class Run:
    dir: Path
    summary: dict[str, Any]

    @property
    def eval_return(self) -> float:
        return float(self.summary["eval_return"])

    def __repr__(self) -> str:
        return f"Run(dir={str(self.dir)!r}, eval_return={self.eval_return})"


def train(
    algo: str | None = None,
    env: str | EnvFunction | None = None,
    overrides: Sequence[str] = (),
    config_dir: str | Path | None = None,
) -> Run:
    """Train as `rlrun algo=... env=... overrides` does. `env` may also be a function that makes a new environment."""
    if isinstance(overrides, str):
        raise ConfigError(f"overrides must be a list, such as {overrides.split()}.")
    if not (env is None or isinstance(env, str) or callable(env)):
        raise ConfigError("env must be an id, or a function that makes a new environment on each call.")
    function = env if callable(env) else None
    if function:
        env = FROM_FUNCTION + getattr(function, "__name__", "env").strip("<>")
    given = [f"algo={algo}"] * bool(algo) + [f"env='{env}'"] * bool(env) + list(overrides)
    composed = new_hydra([config_dir] if config_dir else []).compose_config("config", given, RunMode.RUN)
    config, folder = check_composed(composed), Path(composed.hydra.run.dir)
    make_folder(folder)
    return _run(Job(folder, config, given, function))


def resume(folder: str | Path, overrides: Sequence[str] = (), env: EnvFunction | None = None) -> Run:
    """Continue a run. `env` is the function that it was trained with, if it was."""
    return _run(Job(Path(folder), None, list(overrides), env))


def load(folder: str | Path, best: bool = False) -> Policy:
    """The run's latest policy, or the one that evaluated best."""
    return Policy(Path(folder), best)


def _run(job: Job) -> Run:
    with Display() as display:
        run_alone(job, display)
    return Run(job.folder.resolve(), read_json(job.folder / SUMMARY))

"""The Python interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.config.hydra.app import App, checked, origin_of
from rlrun.envs.ids import FROM_FUNCTION
from rlrun.envs.make import EnvFunction
from rlrun.errors import ConfigError, Error
from rlrun.policy.policy import Policy
from rlrun.runs.display import Display
from rlrun.runs.folder import SUMMARY, SWEEP, make_folder, read_json, remembering_user_folder
from rlrun.training.build import entry_for
from rlrun.training.callback import Callback
from rlrun.training.job import run_alone
from rlrun.training.opening import Job

if TYPE_CHECKING:
    from pandas import DataFrame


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
    callbacks: Sequence[Callback] = (),
) -> Run:
    """Train as `rlrun algo=... env=... overrides` does. `env` may also be a function that makes a new environment."""
    _require_list(overrides)
    if not (env is None or isinstance(env, str) or callable(env)):
        raise ConfigError("env must be an id, or a function that makes a new environment, as in env=lambda: MyEnv().")
    function = env if callable(env) else None
    if function:
        env = FROM_FUNCTION + getattr(function, "__name__", "env").strip("<>")
    given = [f"algo={algo}"] * bool(algo) + [f"env='{env}'"] * bool(env) + list(overrides)
    composed = App([config_dir] if config_dir else []).compose(given)
    folder, config = checked(composed)
    config = config.changed({"callbacks": [*config.callbacks, *map(entry_for, _instances(callbacks))]})
    make_folder(folder)
    return _run(Job(folder, config, given, function, callbacks, origin_of(composed.hydra)))


def resume(
    folder: str | Path,
    overrides: Sequence[str] = (),
    env: EnvFunction | None = None,
    callbacks: Sequence[Callback] = (),
) -> Run:
    """Continue a run. `env` and `callbacks` are the function and the objects that `train` was given, if it was."""
    return _run(Job(Path(folder), None, list(overrides), env, _instances(callbacks)))


def sweep(overrides: Sequence[str], config_dir: str | Path | None = None) -> list[Run]:
    """Sweep as `rlrun -m overrides` does. Raises at the end if any job failed."""
    from rlrun.commands.train import task

    _require_list(overrides)
    with remembering_user_folder():
        folder = App([config_dir] if config_dir else []).sweep(overrides, task)
    if not isinstance(folder, Path):
        raise Error("Another sweeper has run the jobs, and does not say where. `rlrun ls` finds them.")
    return [
        Run(job.resolve(), read_json(job / SUMMARY)) for job in map(folder.joinpath, read_json(folder / SWEEP)["jobs"])
    ]


def curves(runs: str | Path | Run | Sequence[str | Path | Run] = "outputs", tag: str = "eval/return") -> "DataFrame":
    """A row for each point: dir, step, value, seed, and the settings in which the runs in these folders differ."""
    from rlrun.reports.frame import frame

    listed = [runs] if isinstance(runs, str | Path | Run) else runs
    return frame([x.dir if isinstance(x, Run) else Path(x) for x in listed], tag)


def load(folder: str | Path, best: bool = False) -> Policy:
    """The run's latest policy, or the one that evaluated best."""
    return Policy(Path(folder), best)


def _require_list(overrides: Sequence[str]) -> None:
    if isinstance(overrides, str):
        raise ConfigError(f"overrides must be a list, such as {overrides.split()}.")


def _instances(callbacks: Any) -> Sequence[Callback]:
    if not isinstance(callbacks, list | tuple) or not all(isinstance(callback, Callback) for callback in callbacks):
        raise ConfigError("callbacks must be a list of instances of rlrun.Callback, as in callbacks=[Mine()].")
    return callbacks


def _run(job: Job) -> Run:
    with Display() as display:
        run_alone(job, display)
    return Run(job.folder.resolve(), read_json(job.folder / SUMMARY))

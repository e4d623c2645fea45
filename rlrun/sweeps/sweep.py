"""A sweep's folder: checks and lists its jobs, has them run, and ends with a table and a report."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.utils import env_override

from rlrun.config.keys import experiment_settings, key_of
from rlrun.config.schema import Config, check
from rlrun.errors import ConfigError, Error, Interrupted
from rlrun.reports.results import read_run
from rlrun.runs.display import Display
from rlrun.runs.folder import (
    CONFIG,
    OVERRIDES,
    SUMMARY,
    SWEEP,
    holds_run,
    locked,
    make_folder,
    read_config,
    read_json,
    resume_command,
    shown,
    write_json,
    write_yaml,
)
from rlrun.runs.origin import Origin, is_own
from rlrun.sweeps.pool import Pool, Task, warm_up
from rlrun.system.console import figure, quoted
from rlrun.system.interrupts import Interrupts


@dataclass
class Planned:
    folder: Path
    config: Config
    overrides: list[str]
    origin: Origin
    composed: Any = None  # Hydra's config, if the job needs Hydra to start it


@contextmanager
def open_sweep(folder: Path, options: dict[str, Any]) -> Iterator["Sweep"]:
    make_folder(folder)
    try:
        with locked(folder), Display(named=True) as display:
            yield Sweep(folder, options, display)
    finally:
        if not (folder / SWEEP).exists():  # its jobs were refused
            with suppress(OSError):
                (folder / ".lock").unlink(missing_ok=True)
                folder.rmdir()


@contextmanager
def naming(overrides: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"In the job {' '.join(overrides)}: {error}") from None


class Sweep:
    def __init__(self, folder: Path, options: dict[str, Any], display: Display) -> None:
        warm_up()
        from rlrun.sweeps.plan import Planner  # loads torch, which the workers' server is now doing too

        self.folder, self.display = folder.absolute(), display
        self.composed: dict[Path, Any] = {}  # for the jobs that need a process of their own
        self.manifest: dict[str, Any] = {"jobs": [], "options": options}
        if (folder / SWEEP).exists():
            self.manifest = read_json(folder / SWEEP)
        self.planner = Planner(**self.manifest["options"])
        self.pool = Pool(self.planner.cores, display, self.ended)

    def folders(self) -> list[Path]:
        return [self.folder / name for name in self.manifest["jobs"]]

    def save(self) -> None:
        write_json(self.folder / SWEEP, self.manifest)

    def add(self, jobs: list[Planned], share_cores: bool) -> None:
        """Check every new job, and only then write their configs. From there, starting a job is resuming it."""
        known = set(self.folders())
        new = [job for job in jobs if job.folder not in known]
        for job in new:
            if not job.folder.resolve().is_relative_to(self.folder.resolve()):
                raise ConfigError(f"hydra.sweep.subdir leads out of the sweep's folder, to {job.folder}.")
            if job.folder in known or job.folder == self.folder or holds_run(job.folder):
                raise ConfigError(f"Two runs would share {job.folder}. Put ${{hydra.job.num}} in hydra.sweep.subdir.")
            known.add(job.folder)
            with naming(job.overrides), env_override(job.origin.variables):
                job.config = self.planner.settle(job.config, job.overrides, len(jobs) if share_cores else None)
        for job in new:
            make_folder(job.folder)
            write_yaml(job.folder / CONFIG, job.config.plain())
            write_yaml(job.folder / OVERRIDES, job.overrides)
            job.origin.write(job.folder)
            self.manifest["jobs"].append(job.folder.relative_to(self.folder).as_posix())
        self.composed |= {job.folder: job.composed for job in jobs if job.composed}
        self.save()

    def run(self, folders: list[Path], overrides: Sequence[str] = ()) -> None:
        """Run those that have something left to do."""
        from rlrun.engine.hardware import Hardware
        from rlrun.sweeps.luggage import Luggage
        from rlrun.training.resuming import resumed_config

        def plan() -> tuple[dict[Path, Config], list[Task]]:
            pending = {}
            for folder in folders:
                run, origin = read_run(folder), Origin.read(folder)
                with naming([folder.name]), env_override(origin.variables):
                    done = run.summary.get("checkpoint_steps", 0)
                    config, _ = resumed_config(folder, check(read_config(folder)), list(overrides), done)
                    if run.score is None or config.tracker or run.settings != experiment_settings(config.plain()):
                        pending[folder] = config
                        if self.planner.needs(config).setup.device.startswith("cuda"):
                            self.pool.gpus = Hardware().gpu_memory()
                if origin.inside or origin.variables:
                    self.composed.setdefault(folder, None)  # a process has one folder, and one set of variables
            return pending, self.planner.tasks(pending, self.composed, self.pool.gpus)

        with ExitStack() as stack:
            pending, tasks = Origin.read(folders[0], strict=False).attempt(stack, plan)
        if not pending:
            return
        for folder, config in pending.items() if overrides else ():
            write_yaml(
                folder / CONFIG, config.plain()
            )  # first, so that a job which is stopped in the queue has them too
            if "tracker" in map(key_of, overrides) and not is_own(folder):
                Origin.read(folder).write(folder)  # this user has now asked for it
        stacks = [len(task.folders) for task in tasks if len(task.folders) > 1]
        stacked = f", {sum(stacks)} of them in stacks of up to {max(stacks)}" if stacks else ""
        self.display.say(f"Running {len(pending)} jobs on {self.planner.cores} cores{stacked}, in {shown(self.folder)}")
        self.pool.luggage = Luggage.pack(pending.values())
        with Interrupts() as interrupts:
            limits = [config.time_limit for config in pending.values() if config.time_limit]
            self.pool.run(tasks, interrupts, max(limits, default=None))

    def score(self, folder: Path) -> float | None:
        """The final evaluation, if the job has finished."""
        return read_run(folder).score

    def ended(self, folder: Path, error: str | None) -> None:
        if error is None:
            self.display.say(f"{folder.name} finished: return {figure(self.score(folder) or 0)}")
            return
        self.display.say(f"{folder.name} FAILED: {error}")
        if read_run(folder).status not in ("failed", "running", "finished"):  # it could not say so itself
            write_json(folder / SUMMARY, read_run(folder).outline() | {"status": "failed", "error": error})

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Show progress from the jobs' summaries, while another launcher runs them."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(5):
                statuses = Counter(read_run(folder, probe=False).status for folder in self.folders())
                text = ", ".join(f"{count} {status}" for status, count in statuses.items())
                self.display.bar(self.folder, statuses["finished"] + statuses["failed"], statuses.total(), text)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def raise_if_stopped(self) -> None:
        if self.pool.stopping:
            raise Interrupted(f"The sweep was stopped, and its jobs saved. To continue: {resume_command(self.folder)}")

    def conclude(self) -> None:
        from rlrun.reports.report import print_results, write_report

        self.raise_if_stopped()
        self.display.remove(self.folder)
        runs = [read_run(shown(folder)) for folder in self.folders()]
        print_results(runs, self.display)
        self.display.say(f"Report: {shown(write_report(runs, self.folder))}")
        self.display.say(f"Curves: tensorboard --logdir {quoted(shown(self.folder))}")
        if unfinished := sum(run.score is None for run in runs):
            raise Error(
                f"{unfinished} of {len(runs)} jobs did not finish. To try them again: {resume_command(self.folder)}"
            )

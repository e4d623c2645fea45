"""From Hydra's overrides to a sweep's jobs, on this machine or through another launcher."""

import itertools
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from rlrun.config.hydra.app import checked, failure, needs_setting, origin_of, sweep_folder
from rlrun.config.rules import apply_rule, either, flag, whole
from rlrun.errors import ConfigError, Error, StopSweep, describe, first_line
from rlrun.runs.folder import holds_run, resume_command, shown
from rlrun.runs.origin import Origin
from rlrun.sweeps.sweep import Planned, Sweep, naming, open_sweep

MAX_JOBS = 10_000


class Batches:
    """Composes batches of jobs and has them run, by rlrun's scheduler or by the launcher that the user chose."""

    def __init__(self, context: HydraContext, task: TaskFunction, master: DictConfig, trusted: bool = True) -> None:
        """Unless `master` is trusted, jobs run here, and with none of the callbacks or variables that it names."""
        self.context, self.task, self.master, self.trusted = context, task, master, trusted
        self.folder = sweep_folder(master)
        launcher = master.hydra.launcher
        self.local = not trusted or launcher._target_.startswith("hydra_plugins.rlrun_plugins.")
        rules = {"cores": either("auto", whole(1, 4096)), "stack": either("auto", flag)}
        self.options = {
            name: apply_rule(f"hydra.launcher.{name}", rule, launcher.get(name, "auto") if self.local else "auto")
            for name, rule in rules.items()
        }

    def parse(self, arguments: Sequence[str]) -> list[Override]:
        """The sweeper's `params`, then the command line, which wins."""
        params = [f"{key}={value}" for key, value in (self.master.hydra.sweeper.params or {}).items()]
        parsed = OverridesParser.create(config_loader=self.context.config_loader).parse_overrides([*params, *arguments])
        return list({override.key_or_group: override for override in parsed}.values())

    def compose(self, batch: Sequence[Sequence[str]], first: int) -> list[Planned]:
        jobs = []
        for number, overrides in enumerate(batch, first):
            with naming(overrides):
                composed = self.context.config_loader.load_sweep_config(self.master, list(overrides))
                composed.hydra.job.num = composed.hydra.job.id = number
                origin = origin_of(composed.hydra) if self.trusted else Origin()
                setting = composed if self.trusted and needs_setting(composed) else None
                jobs.append(Planned(*checked(composed), list(overrides), origin, setting))
        return jobs

    def open(self, continuing: bool = False) -> AbstractContextManager[Sweep]:
        if holds_run(self.folder) and not continuing:
            raise ConfigError(
                f"{shown(self.folder)} is already in use. Choose another folder, or: {resume_command(self.folder)}"
            )
        return open_sweep(self.folder, self.options)

    def run(self, sweep: Sweep, jobs: list[Planned], first: int) -> None:
        sweep.add(jobs, share_cores=self.local)
        if self.local:
            sweep.run([job.folder for job in jobs])
            return
        launcher = Plugins.instance().instantiate_launcher(self.context, self.task, self.master)
        try:
            with sweep.watching():
                results = launcher.launch([job.overrides for job in jobs], first)
        except StopSweep:
            sweep.pool.stopping = True
            return
        except Exception as error:  # these launchers give up when a job's process dies
            sweep.display.say(f"The launcher failed: {first_line(error)}")
            return
        for job, result in zip(jobs, results, strict=True):
            if cause := failure(result):
                sweep.ended(job.folder, describe(cause))


def grid(context: HydraContext, task: TaskFunction, master: DictConfig, arguments: list[str]) -> Path:
    batches = Batches(context, task, master)
    axes = [spellings(override) for override in batches.parse(arguments)]
    if math.prod(map(len, axes)) > MAX_JOBS:
        raise ConfigError(f"This sweep has more than {MAX_JOBS:,} jobs, the limit.")
    jobs = batches.compose(list(itertools.product(*axes)), 0)
    with batches.open() as sweep:
        batches.run(sweep, jobs, 0)
        OmegaConf.save(master, sweep.folder / "multirun.yaml")
        sweep.conclude()
    return batches.folder


def spellings(override: Override) -> list[str]:
    """key=value for each value of a sweep, or for the one value."""
    if not override.is_sweep_override():
        return [str(override.input_line)]
    if not override.is_discrete_sweep():
        raise ConfigError(
            f"{override.input_line}: a grid needs a list of values. To search a range: hydra/sweeper=search"
        )
    return [
        f"{override.get_key_element()}={x}" for x in itertools.islice(override.sweep_string_iterator(), MAX_JOBS + 1)
    ]


def launch_batch(
    context: HydraContext, task: TaskFunction, master: DictConfig, batch: Sequence[Sequence[str]], first: int
) -> list[JobReturn]:
    batches = Batches(context, task, master)
    jobs = batches.compose(batch, first)
    with batches.open(continuing=first > 0) as sweep:
        batches.run(sweep, jobs, first)
        sweep.raise_if_stopped()
        scores = [sweep.score(job.folder) for job in jobs]
    return [
        JobReturn(
            overrides=job.overrides,
            cfg=OmegaConf.create(job.config.plain()),
            working_dir=str(job.folder),
            status=JobStatus.FAILED if score is None else JobStatus.COMPLETED,
            _return_value=Error(f"{job.folder} failed.") if score is None else score,
        )
        for job, score in zip(jobs, scores, strict=True)
    ]

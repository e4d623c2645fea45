"""Hydra as an application: its command line, composing a config, and the setting that it gives a job."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn, JobStatus, configure_log, run_job, setup_globals
from hydra.types import HydraContext, RunMode, TaskFunction
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf, open_dict, read_write
from omegaconf.errors import OmegaConfBaseException

from rlrun.config.hydra.loader import Loader, typed
from rlrun.config.schema import Config, check
from rlrun.errors import ConfigError
from rlrun.runs.origin import Origin
from rlrun.system.console import command_line


class App:
    def __init__(self, config_dirs: Sequence[str | Path] = (), config_name: str | None = None) -> None:
        setbase("1.3")
        self.hydra, self.name = Hydra("rlrun", Loader(config_dirs)), config_name or "config"

    @staticmethod
    def parser() -> ArgumentParser:
        parser = get_args_parser()
        parser.prog = "rlrun"
        return parser

    def inform(self, args: Namespace) -> bool:
        """Answer a flag such as --help, if there is one."""
        if args.help:
            self.hydra.app_help(self.name, self.parser(), args)
        elif args.hydra_help:
            self.hydra.hydra_help(self.name, self.parser(), args)
        elif args.cfg:
            self.hydra.show_cfg(self.name, args.overrides, args.cfg, args.package, args.resolve)
        elif args.info:
            self.hydra.show_info(args.info, self.name, args.overrides)
        elif args.shell_completion:
            self.hydra.shell_completion(self.name, args.overrides)
        else:
            return False
        return True

    def compose(self, overrides: Sequence[str], sweep: bool = False) -> DictConfig:
        return self.hydra.compose_config(self.name, list(overrides), RunMode.MULTIRUN if sweep else RunMode.RUN)

    def context(self) -> HydraContext:
        """With none of Hydra's callbacks."""
        return HydraContext(self.hydra.config_loader, Callbacks())

    def run(self, composed: DictConfig, task: TaskFunction) -> None:
        composed.hydra.mode = RunMode.RUN
        configure_log(composed.hydra.hydra_logging, composed.hydra.verbose)
        callbacks = Callbacks(composed)
        callbacks.on_run_start(config=composed, config_name=self.name)
        result = run_job(task, composed, "hydra.run.dir", None, HydraContext(self.hydra.config_loader, callbacks))
        callbacks.on_run_end(config=composed, config_name=self.name, job_return=result)
        if error := failure(result):
            raise error

    def sweep(self, overrides: Sequence[str], task: TaskFunction) -> Any:
        return self.hydra.multirun(self.name, task, list(overrides))


def run_in_sweep(composed: DictConfig, task: Callable[[DictConfig], Any]) -> None:
    """As Hydra's own launchers run a job: in its folder and environment, between its callbacks."""
    setbase("1.3")
    setup_globals()
    run_job(task, composed, "hydra.sweep.dir", "hydra.sweep.subdir", HydraContext(Loader(), Callbacks(composed)))


def needs_setting(composed: DictConfig) -> bool:
    """Whether running a job by `run_in_sweep` makes a difference."""
    hydra = composed.hydra
    return bool(hydra.callbacks or hydra.job.chdir or hydra.job.env_set or hydra.job_logging.get("root"))


def failure(result: JobReturn) -> BaseException | None:
    return result._return_value if result.status == JobStatus.FAILED else None  # its getter prints to stderr


def origin_of(hydra: Any) -> Origin:
    variables = {str(name): str(value) for name, value in hydra.job.env_set.items() if name not in hydra.job.env_copy}
    folders = [source.path for source in hydra.runtime.config_sources if source.provider == "user"]
    options = [word for folder in folders for word in ("--config-dir", folder)]
    options += ["--config-name", hydra.job.config_name] * (hydra.job.config_name != "config")
    command = command_line([*options, *typed(hydra.overrides.task)])
    return Origin(str(hydra.runtime.cwd), variables, bool(hydra.job.chdir), command)


def checked(composed: DictConfig) -> tuple[Path, Config]:
    """A job's folder and config, before Hydra has started it."""
    with _current(composed):
        hydra = composed.hydra
        in_sweep = hydra.mode == RunMode.MULTIRUN
        folder = Path(str(hydra.sweep.dir), str(hydra.sweep.subdir)) if in_sweep else Path(str(hydra.run.dir))
        with read_write(hydra.runtime), open_dict(hydra.runtime):
            hydra.runtime.output_dir = os.path.abspath(folder)
        return folder, to_config(composed)


def sweep_folder(master: DictConfig) -> Path:
    """Also fixes it as an absolute path, since workers may start in another folder."""
    with _current(master), read_write(master.hydra):
        folder = Path(str(master.hydra.sweep.dir)).absolute()
        master.hydra.sweep.dir = str(folder).replace("${", "\\${")
    return folder


def to_config(composed: DictConfig) -> Config:
    with _naming_keys():
        own = {str(key): composed[key] for key in composed if key != "hydra"}
        resolve = lambda x: OmegaConf.to_container(x, resolve=True, throw_on_missing=True)  # noqa: E731
        return check({key: resolve(value) if OmegaConf.is_config(value) else value for key, value in own.items()})


@contextmanager
def _current(composed: DictConfig) -> Iterator[None]:
    """Lets ${hydra:...} resolve."""
    before = HydraConfig.instance().cfg
    HydraConfig.instance().cfg = composed  # type: ignore[assignment]
    try:
        with _naming_keys():
            yield
    finally:
        HydraConfig.instance().cfg = before


@contextmanager
def _naming_keys() -> Iterator[None]:
    try:
        yield
    except OmegaConfBaseException as error:
        raise ConfigError(f"{error.full_key}: {str(error).splitlines()[0]}") from None

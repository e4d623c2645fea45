"""Hydra accepts launchers and sweepers only from this namespace, and imports it on every start: keep it thin."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from hydra.plugins.sweeper import Sweeper


class _Plugin:
    def __init__(self, **options: Any) -> None:
        self.options = options

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.hydra = hydra_context, task_function, config


class ParallelLauncher(_Plugin, Launcher):
    """Serves other people's sweepers. rlrun's own reach the same scheduler directly."""

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        from rlrun.sweeps.launch import launch_batch

        return launch_batch(*self.hydra, job_overrides, initial_job_idx)


class GridSweeper(_Plugin, Sweeper):
    def sweep(self, arguments: list[str]) -> Path:
        from rlrun.sweeps.launch import grid

        return grid(*self.hydra, arguments)


class SearchSweeper(_Plugin, Sweeper):
    def sweep(self, arguments: list[str]) -> Path:
        from rlrun.sweeps.search import Search

        (search := Search(*self.hydra, arguments)).run()
        return search.batches.folder

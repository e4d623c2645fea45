"""What the user sees while runs train: live bars in a terminal, plain periodic lines anywhere else."""

import time
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from rlrun.system.console import figure

PLAIN_LINE_SECONDS = 10


@dataclass
class Status:
    steps: int
    total: int
    speed: float  # steps per second
    recent_return: float | None

    def __str__(self) -> str:
        score = "-" if self.recent_return is None else figure(self.recent_return)
        seconds = min(max(0, self.total - self.steps) / max(self.speed, 1), 1e9)
        # Under a step a second comes from a pause, such as compiling, and would predict months.
        left = timedelta(seconds=round(seconds)) if self.speed > 1 else "-"
        return f"{self.steps:,}/{self.total:,} steps, return {score}, {self.speed:,.0f} steps/s, {left} left"


class Listener(Protocol):
    def say(self, text: str, routine: bool = False) -> None:
        """A sweep leaves out the `routine` lines, which every job has."""

    def show(self, folder: Path, status: Status) -> None: ...


class Display:
    def __init__(self, named: bool = False) -> None:
        # Users' text is never read as markup.
        self.console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[text]}", markup=False),
        )
        live = self.console.is_terminal or self.console.is_jupyter
        self.bars = Progress(*columns, console=self.console, transient=True, refresh_per_second=4, disable=not live)
        if not live:
            self.console.width = 240  # a log file has no edge to fold a table at
        self.named = named
        self.tasks: dict[Path, TaskID] = {}
        self.printed: dict[Path, float] = {}

    def __enter__(self) -> "Display":
        self.bars.start()
        return self

    def __exit__(self, *_: Any) -> None:
        if not self.bars.disable:
            self.bars.stop()

    def say(self, text: Any, routine: bool = False) -> None:
        self.console.print(text)

    def show(self, folder: Path, status: Status) -> None:
        self.bar(folder, status.steps, status.total, str(status))

    def bar(self, key: Path, done: int, total: int, text: str) -> None:
        name = key.name if self.named else ""
        if key not in self.tasks:
            self.tasks[key], self.printed[key] = self.bars.add_task(name, text=text), time.perf_counter()
        self.bars.update(self.tasks[key], completed=done, total=total, text=text)
        if self.bars.disable and time.perf_counter() - self.printed[key] >= PLAIN_LINE_SECONDS:
            self.printed[key] = time.perf_counter()
            self.say(f"{name}: {text}" if name else text)

    def remove(self, key: Path) -> None:
        if key in self.tasks:
            self.bars.remove_task(self.tasks.pop(key))

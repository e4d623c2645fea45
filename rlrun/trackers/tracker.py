"""What a tracker is told, and must do. Each has a module of its name here, with a class `Run`."""

from pathlib import Path
from typing import Any, NamedTuple, Protocol


class About(NamedTuple):
    folder: Path
    title: str
    sweep: str | None
    tags: list[str]
    config: dict[str, Any]  # by dotted key
    id: str | None  # of the tracked run to continue


class Point(NamedTuple):
    tag: str
    step: int
    value: float
    time: float


class Tracker(Protocol):
    id: str
    place: str  # where to look at it

    def log(self, points: list[Point]) -> None: ...

    def video(self, tag: str, step: int, gif: bytes) -> None: ...

    def finish(self, summary: dict[str, Any]) -> None: ...

"""Reads a run's TensorBoard events back."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event

PATTERN = "events.out.tfevents.*.rlrun"
HEAD, TAIL = 12, 4  # bytes around each record: its length and a checksum, and another checksum


def files(folder: Path) -> list[Path]:
    """One for each launch, in their order."""
    return sorted(folder.glob(PATTERN))


def records(path: Path, start: int = 0) -> Iterator[tuple[bytes, int]]:
    """Each whole one from this position on, with the position after it.

    TensorBoard's own reader takes ten times as long, as it works out the checksums in Python.
    """
    with path.open("rb") as file:
        file.seek(start)
        data, at = file.read(), 0
    while at + HEAD <= len(data) and (end := at + HEAD + struct.unpack_from("<Q", data, at)[0] + TAIL) <= len(data):
        yield data[at + HEAD : end - TAIL], start + end
        at = end


def scalars(folder: Path, tag: str) -> list[list[float]]:
    """[step, value] for each point of a curve."""
    wanted = tag.encode()
    found = (Event.FromString(raw) for path in files(folder) for raw, _ in records(path) if wanted in raw)
    return [[e.step, x.simple_value] for e in found for x in e.summary.value if x.tag == tag and is_scalar(x)]


def tags(folder: Path) -> set[str]:
    found = (Event.FromString(raw) for path in files(folder) for raw, _ in records(path))
    return {x.tag for event in found for x in event.summary.value if is_scalar(x)}


def is_scalar(value: Any) -> bool:
    return bool(value.WhichOneof("value") == "simple_value")


def timeline(folder: Path) -> list[list[float]]:
    """[step, seconds of training so far], without the time between launches."""
    points = [[0.0, 0.0]]
    for path in files(folder):
        raws = [raw for i, (raw, _) in enumerate(records(path)) if not i or b"time/steps_per_second" in raw]
        found, before = [Event.FromString(raw) for raw in raws], points[-1][1]
        points += [[event.step, before + event.wall_time - found[0].wall_time] for event in found[1:]]
    return points

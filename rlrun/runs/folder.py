"""A run's folder: its config, summary and lock. Imports no torch."""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import yaml

from rlrun.errors import ConfigError, Error

FORMAT = 1  # of checkpoints, summary.json and sweep.json
CHECKPOINT, BEST, SUMMARY, SWEEP, CONFIG = (
    "checkpoint.pt",
    "best.pt",
    "summary.json",
    "sweep.json",
    ".hydra/config.yaml",
)


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[IO[bytes]]:
    """Write beside `path`, then swap: whatever happens, the old file or the new one is there, whole."""
    partial = path.with_name(path.name + ".partial")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except (OSError, RuntimeError) as error:  # torch reports a full disk as a RuntimeError
        cause = error.__context__ if isinstance(error.__context__, OSError) else error
        raise Error(f"Could not write {path}: {cause}. The previous file, if any, is intact.") from error
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps({"format": FORMAT, **content}, indent=1).encode())


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise ConfigError(f"{path} cannot be read: {error}") from None
    check_format(path, content)
    return dict(content)


def check_format(path: Path, content: Any) -> None:
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise ConfigError(f"{path} was not written by rlrun.")
    if content["format"] > FORMAT:
        raise ConfigError(f"{path} has format {content['format']}, and this rlrun reads up to {FORMAT}. Upgrade rlrun.")


def write_yaml(path: Path, content: Any) -> None:
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as file:
        yaml.safe_dump(content, file, encoding="utf-8", sort_keys=False, allow_unicode=True)


def read_config(folder: Path) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load((folder / CONFIG).read_bytes()))
    except (OSError, yaml.YAMLError, TypeError, ValueError) as error:
        raise ConfigError(f"{folder} holds no run that can be read: {error}") from None


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"Cannot make the folder {folder}: {error.strerror}.") from None


def shown(folder: Path) -> Path:
    """The short way to write it: from the working folder, if it is below that."""
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def resume_command(folder: Path) -> str:
    return f"rlrun resume {shlex.quote(str(folder))}"


def holds_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in (CHECKPOINT, BEST, SUMMARY, SWEEP, CONFIG))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system releases the lock when its process dies, so a killed run never blocks its own resume."""
    from filelock import FileLock, Timeout  # late: it is slow to import

    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0.3)  # a report may be glancing at it
    except Timeout:
        raise ConfigError(f"Another process is writing to {folder}. Stop it, or wait for it to end.") from None
    except OSError as error:
        raise ConfigError(f"Cannot write to {folder}: {error}") from None
    try:
        yield
    finally:
        lock.release()


def in_use(folder: Path) -> bool:
    from filelock import FileLock, Timeout

    try:
        with FileLock(folder / ".lock", timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)

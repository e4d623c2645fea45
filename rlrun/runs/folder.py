"""A run's folder: its config, summary and lock. Imports no torch."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import yaml

from rlrun.errors import ConfigError, Error
from rlrun.system.console import quoted

FORMAT = 2  # of checkpoints, summary.json and sweep.json
CHECKPOINT, BEST, SUMMARY, SWEEP = "checkpoint.pt", "best.pt", "summary.json", "sweep.json"
CONFIG, OVERRIDES, ORIGIN = ".hydra/config.yaml", ".hydra/overrides.yaml", ".hydra/origin.json"


@contextmanager
def writing(path: Path, comfort: str = "") -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:  # torch reports a full disk as a RuntimeError
        cause = error.__context__ if isinstance(error.__context__, OSError) else error
        raise Error(f"Could not write {shown(path)}: {cause}.{comfort}") from error


@contextmanager
def replacing(path: Path, durable: bool = False) -> Iterator[IO[bytes]]:
    """Write beside `path`, then swap: whatever happens, the old file or the new one is there, whole."""
    partial = path.with_name(path.name + ".partial")
    try:
        with writing(path, " The previous file, if any, is intact."):
            with partial.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            _swap(partial, path)
    finally:
        with suppress(OSError):
            partial.unlink()


def _patiently(action: Callable[[], Any]) -> Any:
    """Windows refuses a file while another process reads or replaces it, which is mostly for a moment."""
    for pause in (0.01, 0.05, 0.2, 0.5, 1) if os.name == "nt" else ():
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    return action()


def _swap(partial: Path, path: Path) -> None:
    try:
        _patiently(lambda: partial.replace(path))
    except PermissionError:  # a viewer holds it, but it may be written to; meanwhile the news is whole beside it
        spare = partial.replace(path.with_name(path.name + ".new"))
        shutil.copyfile(spare, path)
        spare.unlink()


def write_json(path: Path, content: dict[str, Any], in_place_if_full: bool = False) -> None:
    """With `in_place_if_full`, a disk with no room for a second copy still gets the news, without the indents."""
    content = {**content, "format": FORMAT}
    try:
        with replacing(path) as file:
            file.write(json.dumps(content, indent=1).encode())
    except Error:
        if not (in_place_if_full and path.exists()):
            raise
        with writing(path), path.open("r+b") as old:
            if len(text := json.dumps(content, separators=(",", ":")).encode()) <= path.stat().st_size:
                old.write(text)
                old.truncate()


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(_patiently(path.read_bytes))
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
    """The short way to write it: from the user's working folder, if it is below that."""
    start = _user_folder[0] if _user_folder else Path.cwd()
    return folder.relative_to(start) if folder.is_relative_to(start) else folder


_user_folder: list[Path] = []


@contextmanager
def remembering_user_folder() -> Iterator[None]:
    """For `shown`, since a job may work in another."""
    _user_folder.append(Path.cwd())
    try:
        yield
    finally:
        _user_folder.pop()


def resume_command(folder: Path) -> str:
    return f"rlrun resume {quoted(shown(folder))}"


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

    if not os.access(folder, os.W_OK):  # its lock cannot be tried, so go by its last sign of life
        return time.time() - max(path.stat().st_mtime for path in folder.iterdir()) < 600
    try:
        with FileLock(folder / ".lock", timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)

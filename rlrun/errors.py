"""Errors that are shown as a message, with no traceback."""

import sys
from collections.abc import Iterable
from difflib import get_close_matches


class Error(Exception):
    """Something that the user can act on from the message alone."""


class ConfigError(Error, ValueError):
    """Bad input, found before training starts."""


class NotFinite(Error):
    """A NaN or an infinity turned up during a run."""


class Interrupted(Error):
    """A run was asked to stop, and can be resumed."""

    def __init__(self, message: str, hung: bool = False) -> None:
        super().__init__(message)
        self.hung = hung


class StopSweep(BaseException):
    """The same for a job under Hydra's basic launcher, which would start the next job after any Exception."""


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"


def first_line(error: BaseException) -> str:
    return describe(error).strip().partition("\n")[0][:200]


def nearest(word: str, known: Iterable[str], cutoff: float = 0.5) -> str | None:
    by_lower = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str], cutoff: float = 0.5) -> str:
    """A sentence to append to an error, or nothing if no known name is close."""
    known = list(known)
    last = word.rpartition(".")[2].replace("learning_rate", "lr")
    # A word that ends several names, as lr does, means one of those.
    matches = [name for name in known if name.endswith((f"_{last}", f".{last}"))] or [
        nearest(word, known, cutoff) or ""
    ]
    return f" Did you mean {' or '.join(matches[:3])}?" if matches[0] else ""


def missing_extra(need: str, extra: str) -> ConfigError:
    return ConfigError(f'{need} needs the {extra} extra. In rlrun\'s folder, run: pip install ".[{extra}]"')


def report(error: BaseException) -> int:
    """Print it for the user of the command line, and return the exit code."""
    import traceback

    from rlrun.system.imports import OURS, is_users

    notes = getattr(error, "__notes__", [])
    if isinstance(error, Interrupted | StopSweep):
        print(error, file=sys.stderr)
        return 3
    expected = isinstance(error, Error) or type(error).__module__.startswith("hydra.")
    # An error in the user's code gets their frames, and those that these called.
    source = error.__cause__ if expected and error.__cause__ else error
    frames = getattr(source.__cause__, "frames", None) or traceback.extract_tb(source.__traceback__)
    theirs = [i for i, frame in enumerate(frames) if is_users(frame.filename) and not frame.filename.startswith("<")]
    if theirs and not (expected and source is error):
        shown = [frame for frame in frames[theirs[0] :] if not frame.filename.startswith(OURS)]
        print("".join(traceback.format_list(shown)), end="", file=sys.stderr)
    elif not (expected or isinstance(error, OSError | MemoryError)):
        traceback.print_exception(error)
        return 1
    print(f"rlrun: {error if expected else describe(error)}", *notes, sep="\n", file=sys.stderr)
    return 2 if isinstance(error, ConfigError) else 1

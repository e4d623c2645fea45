"""Errors that are shown as a message, with no traceback."""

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


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"


def nearest(word: str, known: Iterable[str], cutoff: float = 0.5) -> str | None:
    by_lower = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing if no known name is close."""
    match = nearest(word, known)
    return f" Did you mean {match}?" if match else ""


def missing_extra(need: str, extra: str) -> ConfigError:
    return ConfigError(f'{need} needs the {extra} extra. In rlrun\'s folder, run: pip install ".[{extra}]"')

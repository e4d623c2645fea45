"""Keeps output from ending a run: a closed pipe or terminal, or a character that the locale lacks."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


class Forgiving:
    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        try:
            self.stream.write(text)
        except UnicodeEncodeError:
            self.write(text.encode("ascii", "backslashreplace").decode())
        except OSError:
            self._mute()
        return len(text)

    def flush(self) -> None:
        try:
            self.stream.flush()
        except OSError:
            self._mute()

    def _mute(self) -> None:
        with suppress(OSError), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self.stream.fileno())


@contextmanager
def forgiving_output() -> Iterator[None]:
    before = sys.stdout, sys.stderr
    sys.stdout, sys.stderr = streams = [Forgiving(stream) if stream else stream for stream in before]  # type: ignore[assignment]
    try:
        yield
    finally:
        for stream in filter(None, streams):
            stream.flush()
        sys.stdout, sys.stderr = before


def quoted(path: Any) -> str:
    """For a command that the user will paste into this system's shell."""
    return _quoted(str(path) if not str(path).startswith("-") else os.path.join(".", str(path)))


def command_line(arguments: list[str]) -> str:
    return " ".join(["rlrun", *map(_quoted, arguments)])


def _quoted(text: str) -> str:
    if sys.platform == "win32":
        return text if all(c.isalnum() or c in "\\/:._-" for c in text) else f'"{text}"'  # cmd and PowerShell
    import shlex

    return shlex.quote(text)


def figure(x: float) -> str:
    """A return, with at least three significant digits."""
    return f"{x:,.1f}" if abs(x) >= 10 or x == round(x, 1) else f"{x:.3g}"


def columns(rows: list[list[Any]], right: set[str]) -> str:
    """A plain table, a line for each row. The first row has the headings."""
    cells = [["-" if x in (None, "") else "".join(filter(str.isprintable, str(x))) for x in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    sides = [str.rjust if heading in right else str.ljust for heading in rows[0]]
    return "\n".join("  ".join(f(x, n) for f, x, n in zip(sides, row, widths, strict=True)).rstrip() for row in cells)

"""Short hashes of the user's code, by which runs notice edits, and reports tell versions apart."""

import ast
import hashlib
import inspect
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from rlrun.system.imports import users_modules


def fingerprints(things: Sequence[Any]) -> dict[str, str]:
    """A short hash of the user's code behind these classes and functions, by file. Comments do not count."""
    # A script or notebook also holds the call, which changes, so there only the definitions count.
    sources = {x.__name__: x for x in things if getattr(x, "__module__", "") == "__main__" and hasattr(x, "__name__")}
    found = {}
    for name, source in sorted((sources | {module.__name__: module for module in users_modules(things)}).items()):
        with suppress(OSError, TypeError, SyntaxError):
            text = (
                Path(inspect.getfile(source)).read_bytes()
                if inspect.ismodule(source)
                else textwrap.dedent(inspect.getsource(source))
            )
            found[name] = short_hash(ast.unparse(ast.parse(text)))
    return found


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def function_fingerprint(function: Any, classes: Sequence[type]) -> dict[str, str]:
    """What tells one env function from another of the same name: its code, and the plain values that it holds."""
    if function is None:
        return {}
    held: list[Any] = [function.args, function.keywords] if isinstance(function, partial) else []
    function = function.func if isinstance(function, partial) else function
    if inspect.isfunction(function):
        variables, code = inspect.getclosurevars(function), function.__code__
        constants = [x for x in code.co_consts if not inspect.iscode(x)]
        held += [code.co_names, constants, function.__defaults__, dict(variables.nonlocals) | dict(variables.globals)]
    return {"the env function": short_hash(repr([_plain(held), [cls.__name__ for cls in classes]]))}


def _plain(x: Any) -> Any:
    if isinstance(x, dict):
        return {key: _plain(value) for key, value in sorted(x.items(), key=repr)}
    return (
        [_plain(item) for item in x]
        if isinstance(x, list | tuple)
        else x
        if type(x) in (int, float, bool, str)
        else None
    )

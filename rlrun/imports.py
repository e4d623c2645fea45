"""Imports what a config names, from installed packages or from the working folder."""

import importlib
import os
import sys
from types import ModuleType
from typing import Any

from rlrun.errors import ConfigError, suggest


def import_module(name: str) -> ModuleType:
    """`name` is dotted, or a path below the working folder such as envs/maze.py."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # last, so that a user's file cannot shadow a library
    dotted = name.removeprefix("./").removesuffix(".py").replace("/", ".")
    if dotted.startswith(".") or dotted.endswith("__main__") and dotted not in sys.modules:
        raise ConfigError(f"{name} cannot be imported. Name a module, or a file below the working folder.")
    try:
        return importlib.import_module(dotted)
    except ImportError as error:
        raise ConfigError(
            f"{name} cannot be imported: {error}. Install it, or run from the folder it is in."
        ) from error


def import_class(target: str, base: type) -> Any:
    """The class `module.Name` or `module:Name`. Only a subclass of `base` is accepted, so a stored config cannot
    name an arbitrary function to call."""
    module_name, _, name = target.rpartition(":" if ":" in target else ".")
    module = import_module(module_name or "builtins")
    found = getattr(module, name, None)
    if not (isinstance(found, type) and issubclass(found, base)):
        hint = "" if found else suggest(name, dir(module))
        raise ConfigError(f"{target} is not a subclass of {base.__module__}.{base.__name__}.{hint}")
    return found

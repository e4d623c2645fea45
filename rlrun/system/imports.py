"""Imports what a config names, from installed packages or the working folder, and tells which code is the user's."""

import copy
import gc
import importlib
import inspect
import os
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from rlrun.errors import ConfigError, suggest

Part = str | dict[str, Any]  # module.Name, or {_target_: module.Name, argument: value}
OURS = tuple(str(Path(__file__).parents[2] / name) + os.sep for name in ("rlrun", "hydra_plugins"))
_STANDARD = sysconfig.get_paths()["stdlib"] + os.sep


def allow_imports_from(folder: str | Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that a user's file cannot shadow a library


def import_for_good(name: str) -> None:
    """Hides a command's libraries from the garbage collector, which would spend a fifth of a short run on them."""
    if name not in sys.modules:
        gc.disable()
        try:
            importlib.import_module(name)
        finally:
            gc.freeze()
            gc.enable()


def import_module(name: str) -> ModuleType:
    """`name` is dotted, or a path below the working folder such as envs/maze.py."""
    allow_imports_from(os.getcwd())
    dotted = name.replace("\\", "/").removeprefix("./").removesuffix(".py").replace("/", ".")
    if dotted.startswith(".") or dotted.endswith("__main__") and dotted not in sys.modules:
        raise ConfigError(f"{name} cannot be imported. Name a module, or a file below the working folder.")
    if "." in dotted and (file := Path(*dotted.split(".")).with_suffix(".py")).is_file():
        allow_imports_from(file.parent.resolve())  # its neighbours, as when Python runs it
    importlib.invalidate_caches()  # the file may be new
    try:
        return importlib.import_module(dotted)
    except ImportError as error:
        if error.name == "gym":
            raise old_gym(name) from None
        raise ConfigError(
            f"{name} cannot be imported: {error}. Install it, or run from the folder it is in."
        ) from error


def old_gym(name: str) -> ConfigError:
    return ConfigError(
        f"{name} uses the old Gym package. Port it to Gymnasium: write `import gymnasium as gym`, and see "
        "docs/troubleshooting.md for reset() and step()."
    )


def import_class(target: str, base: type) -> Any:
    """The class `module.Name` or `module:Name`. Only a subclass of `base` is accepted, so a stored config cannot
    name an arbitrary function to call."""
    module_name, _, name = target.rpartition(":" if ":" in target else ".")
    module = import_module(module_name or "builtins")
    found = getattr(module, name, None)
    if not (isinstance(found, type) and issubclass(found, base)):
        hint = "" if found else suggest(name, dir(module)) if module_name else " Write module.Name."
        raise ConfigError(f"{target} is not a subclass of {base.__module__}.{base.__name__}.{hint}")
    return found


def split_part(part: Part) -> tuple[str, dict[str, Any]]:
    """Its class's name, and a copy of its arguments, which a constructor is then free to change."""
    arguments = {"_target_": part} if isinstance(part, str) else copy.deepcopy(part)
    return arguments.pop("_target_"), arguments


def make_part(key: str, part: Part, base: type, *first: Any, **more: Any) -> Any:
    """An instance of the class that the config's `key` names."""
    target, arguments = split_part(part)
    try:
        return import_class(target, base)(*first, **more, **arguments)
    except ConfigError as error:
        raise ConfigError(f"{key}: {error}") from error
    except Exception as error:
        raise ConfigError(f"{key}: {target} failed. {type(error).__name__}: {error}") from error


@cache
def is_users(file: str) -> bool:
    """Whether it is neither rlrun's, nor Python's, nor an installed package's."""
    return not (file.startswith((*OURS, _STANDARD, "<frozen")) or "-packages" + os.sep in file)


def is_ours(thing: Any) -> bool:
    return bool(thing.__module__.startswith("rlrun."))


def is_users_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind.__module__ == "__main__" or bool(file and file.endswith(".py") and is_users(file))


def users_modules(things: Iterable[Any]) -> list[ModuleType]:
    """The user's files that these classes and functions come from, and those of the user's that they import."""
    found: list[ModuleType] = []
    waiting = [base for thing in things for base in getattr(thing, "__mro__", [thing])]
    while waiting:
        module = inspect.getmodule(waiting.pop())
        file = getattr(module, "__file__", None) or ""
        if module and module not in found and module.__name__ != "__main__" and file.endswith(".py") and is_users(file):
            found.append(module)
            waiting += [x for x in vars(module).values() if type(x) in (ModuleType, FunctionType) or inspect.isclass(x)]
    return found

"""rlrun: a fast, config-driven runner for reinforcement-learning experiments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rlrun.api import Run, curves, load, resume, sweep, train
    from rlrun.training.callback import Callback

__all__ = ["Callback", "Run", "curves", "load", "resume", "sweep", "train"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `rlrun --help` does not wait for torch.
    if name in __all__:
        return getattr(import_module("rlrun.training.callback" if name == "Callback" else "rlrun.api"), name)
    if name == "errors":
        return import_module("rlrun.errors")
    raise AttributeError(f"module 'rlrun' has no attribute {name!r}")

"""rlrun: a fast, config-driven runner for reinforcement-learning experiments."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rlrun.api import Run, load, resume, train

__all__ = ["Run", "load", "resume", "train"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `rlrun --help` does not wait for torch.
    if name in __all__:
        from rlrun import api

        return getattr(api, name)
    raise AttributeError(f"module 'rlrun' has no attribute {name!r}")

"""checkpoint.pt and best.pt: tensors and plain data only, so loading one runs no code."""

import os
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlrun.agents import Agent
from rlrun.agents.state import load_agent_state
from rlrun.errors import ConfigError
from rlrun.nn.step import map_leaves
from rlrun.runs import migrations
from rlrun.runs.folder import BEST, CHECKPOINT, FORMAT, SWEEP, check_format, replacing


def save(path: Path, content: dict[str, Any]) -> None:
    with replacing(path, durable=True) as file:
        torch.save({"format": FORMAT, **map_leaves(_storable, content)}, file)


def load(path: Path, lazily: bool = False) -> dict[str, Any]:
    """With `lazily`, tensors are read from the disk only if they are used; not on Windows, where that would lock it."""
    if not path.is_file():
        raise ConfigError(f"There is no {path.name} in {path.parent}.")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=lazily and os.name != "nt")
    except pickle.UnpicklingError:
        raise ConfigError(f"{path} was not written by rlrun: it holds more than tensors and plain data.") from None
    except Exception:
        raise ConfigError(f"{path} is cut off, damaged, or not a checkpoint.") from None
    check_format(path, content)
    if not {"config", "spaces", "weights"} <= content.keys():
        raise ConfigError(f"{path} was not written by rlrun.")
    return migrations.checkpoint(content) if content["format"] == 1 else dict(content)


def path_in(given: Path, best: bool = False) -> Path:
    """The file to load, given that file or a run's folder."""
    if (given / SWEEP).exists():
        raise ConfigError(f"{given} is a sweep. Name one of the runs in it.")
    return given if given.suffix == ".pt" and not given.is_dir() else given / (BEST if best else CHECKPOINT)


def load_into(agent: Agent, saved: dict[str, Any], learner: bool = True) -> None:
    load_agent_state(agent, saved, learner)
    agent.clock.steps = saved["steps"]


def _storable(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return torch.from_numpy(x if x.flags.c_contiguous and x.flags.writeable else x.copy())
    if isinstance(x, torch.Tensor):
        return x.detach().to("cpu", copy=True)  # a row of a stack would otherwise bring the whole stack along
    return x.item() if isinstance(x, np.generic) else x

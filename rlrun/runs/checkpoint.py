"""checkpoint.pt and best.pt: tensors and plain data only, so loading one runs no code."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlrun.errors import ConfigError
from rlrun.nn.step import map_leaves
from rlrun.runs.folder import FORMAT, check_format, replacing


def save(path: Path, content: dict[str, Any]) -> None:
    with replacing(path, durable=True) as file:
        torch.save({"format": FORMAT, **map_leaves(_storable, content)}, file)


def load(path: Path, lazily: bool = False) -> dict[str, Any]:
    """With `lazily`, tensors are read from the disk only if they are used."""
    if not path.is_file():
        raise ConfigError(f"There is no {path.name} in {path.parent}.")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=lazily)
    except pickle.UnpicklingError:
        raise ConfigError(f"{path} was not written by rlrun: it holds more than tensors and plain data.") from None
    except Exception:
        raise ConfigError(f"{path} is cut off, damaged, or not a checkpoint.") from None
    check_format(path, content)
    if not {"config", "spaces", "weights"} <= content.keys():
        raise ConfigError(f"{path} was not written by rlrun.")
    return dict(content)


def to_arrays(content: Any) -> Any:
    return map_leaves(lambda x: x.numpy() if isinstance(x, torch.Tensor) else x, content)


def _storable(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        return torch.from_numpy(x if x.flags.c_contiguous else x.copy())
    if isinstance(x, torch.Tensor):
        return x.detach().to("cpu", copy=True)  # a row of a stack would otherwise bring the whole stack along
    return x.item() if isinstance(x, np.generic) else x

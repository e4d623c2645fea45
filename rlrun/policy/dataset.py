"""Writes episodes as arrays."""

from pathlib import Path
from typing import Any

import numpy as np

from rlrun.envs.spaces import Spaces, name_of, parts_of
from rlrun.runs.folder import make_folder, replacing


def write_dataset(path: Path, tapes: list[Any], spaces: Spaces) -> None:
    """A row for each step, one episode after another. A Dict or a Tuple gets an array for each leaf."""
    before, actions, rewards, terminations, truncations, after = zip(
        *(row for tape in tapes for row in tape), strict=True
    )
    arrays: dict[str, Any] = {"rewards": rewards, "terminations": terminations, "truncations": truncations}
    arrays["episodes"] = np.repeat(np.arange(len(tapes)), [len(tape) for tape in tapes])
    for name, leaves, rows in [
        ("observations", spaces.observations.inputs, before),
        ("next_observations", spaces.observations.inputs, after),
        ("actions", spaces.actions.leaves, [parts_of(action, spaces.actions.leaves) for action in actions]),
    ]:
        for (keys, leaf), column in zip(leaves, zip(*rows, strict=True), strict=True):
            arrays[name_of(name, keys)] = np.array(column, leaf["dtype"])
    make_folder(path.parent)
    with replacing(path) as file:
        np.savez_compressed(file, **arrays)

"""Gymnasium's spaces to the arrays that networks use, and back.

Spaces are first described as plain data, so a saved policy converts observations and actions with no environment.
`encode` and `decode` work on NumPy arrays or, for export, on tensors: `xp` is the library.
"""

import math
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from types import ModuleType
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.errors import ConfigError
from rlrun.experience.timestep import Arrays
from rlrun.nn.shapes import ActionShape, ObsShape, Piece

Spec = dict[str, Any]
Path = tuple[str | int, ...]
MASK = "action_mask"
UNBOUNDED = 1e30  # some environments write float32's maximum for infinity


def describe(space: spaces.Space[Any], bounds: bool) -> Spec:
    if isinstance(space, spaces.Dict):
        return {"dict": {key: describe(item, bounds) for key, item in space.items()}}
    if isinstance(space, spaces.Tuple):
        return {"tuple": [describe(item, bounds) for item in space]}
    spec: Spec = {"shape": [int(n) for n in space.shape or ()], "dtype": str(space.dtype)}
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        return spec | {"n": np.ravel(counts).tolist(), "start": np.ravel(space.start).tolist()}
    if isinstance(space, spaces.MultiBinary):
        size = math.prod(space.shape)
        return spec | ({"n": [2] * size, "start": [0] * size} if bounds else {})
    if isinstance(space, spaces.Box):
        return spec | ({"low": space.low.ravel().tolist(), "high": space.high.ravel().tolist()} if bounds else {})
    raise ConfigError(
        f"No algorithm can use a {type(space).__name__} space. Box, Discrete, MultiDiscrete, MultiBinary, and Dict or "
        "Tuple of those work: convert it with a wrapper in env.wrappers."
    )


def _leaves(spec: Spec, path: Path = ()) -> Iterator[tuple[Path, Spec]]:
    if "shape" in spec:
        yield path, spec
    else:
        for key, item in spec["dict"].items() if "dict" in spec else enumerate(spec["tuple"]):
            yield from _leaves(item, (*path, key))


def parts_of(value: Any, leaves: list[tuple[Path, Spec]]) -> list[Any]:
    return [reduce(getitem, path, value) for path, _ in leaves]


def _image_shape(leaf: Spec) -> tuple[int, int, int] | None:
    """(channels, height, width) if the leaf is a picture: bytes, at least 8 by 8, channels first, last or absent."""
    shape = leaf["shape"]
    if leaf["dtype"] != "uint8" or "n" in leaf or len(shape) not in (2, 3):
        return None
    channels, height, width = (1, *shape) if len(shape) == 2 else np.roll(shape, shape[2] < shape[0]).tolist()
    return (channels, height, width) if min(height, width) >= 8 else None


class Observations:
    def __init__(self, spec: Spec, frames: int, mask: str | None = None, choices: int = 0) -> None:
        """`mask` says where the environment tells which of its `choices` are legal."""
        self.leaves, self.mask = list(_leaves(spec)), mask
        apart: list[Any] = [((MASK,), {"shape": [choices], "dtype": "bool"})] * (mask in ("method", "info"))
        self.inputs: list[tuple[Path, Spec]] = self.leaves + apart  # all that a policy is given
        self.images = [_image_shape(leaf) for _, leaf in self.leaves]
        pictures = [image for image in self.images if image]
        if len({image[1:] for image in pictures}) > 1:
            raise ConfigError("The observation's images differ in size. Resize them with a wrapper in env.wrappers.")
        pieces, features, channels = [], 0, 0
        for (_, leaf), image in zip(self.leaves, self.images, strict=True):
            shape = image or ((sum(leaf["n"]),) if "n" in leaf else tuple(leaf["shape"]) or (1,))
            pieces.append(Piece("image", channels, shape) if image else Piece("vector", features, shape))
            features, channels = (features, channels + shape[0]) if image else (features + math.prod(shape), channels)
        image = (channels, *pictures[0][1:]) if pictures else None
        self.shape = ObsShape(
            features, image, frames if image else 1, _assemble(spec, iter(pieces)), choices * bool(mask)
        )

    def flattened_pictures(self) -> list[str]:
        """A line for each leaf that has the shape of an image, but not its type."""
        return [
            f"{name_of('observation', path)} is {leaf['dtype']} of shape {tuple(leaf['shape'])}. "
            "Only uint8 counts as an image, so it is flattened; for convolutions, return bytes from 0 to 255"
            for (path, leaf), image in zip(self.leaves, self.images, strict=True)
            if not image and (shape := _image_shape(leaf | {"dtype": "uint8"})) and min(shape[1:]) >= 16
        ]

    def encode(self, parts: list[Any], xp: ModuleType = np) -> Arrays:
        """From a batch for each of `inputs`. The result shares no memory with `parts`."""
        vectors, images = [], []
        for part, (_, leaf), image in zip(parts, self.leaves, self.images, strict=False):
            if image:
                channels_last = len(leaf["shape"]) == 3 and tuple(leaf["shape"]) != image
                rows = part.reshape(-1, *leaf["shape"])  # for export, the frames of a stack count as rows
                images.append(xp.moveaxis(rows, 3, 1) if channels_last else rows.reshape(-1, *image))
                continue
            flat = part.reshape(-1, math.prod(leaf["shape"]))
            if "n" in leaf:
                for i, (n, start) in enumerate(zip(leaf["n"], leaf["start"], strict=True)):
                    vectors.append(flat[:, i : i + 1] == xp.arange(start, start + n))
            else:
                vectors.append(flat)
        obs = {}
        if vectors:
            obs["vector"] = _join([_cast(vector, "float32", xp) for vector in vectors], xp)
        if images:
            obs["image"] = xp.concatenate(images, 1)
        if self.mask:
            place = [path for path, _ in self.inputs].index((MASK,)) if self.mask == "observation" else -1
            obs["mask"] = parts[place].reshape(-1, self.shape.choices) != 0
        return obs

    def stack(self, before: Arrays | None, obs: Arrays, first: Any) -> Arrays:
        """Append the newest frame to those before it. In rows marked `first`, it stands in for all of them."""
        if self.shape.frames == 1:
            return obs
        frame = obs["image"]
        image = np.tile(frame, (1, self.shape.frames, 1, 1))
        if before is not None:
            going = ~np.broadcast_to(first, len(frame))
            image[going, : -frame.shape[1]] = before["image"][going, frame.shape[1] :]
        return {**obs, "image": image}


class Actions:
    def __init__(self, spec: Spec, anchored: bool = True) -> None:
        """With `anchored`, a dimension with one bound has its zero within its range."""
        self.spec, self.leaves = spec, list(_leaves(spec))
        boxes = [leaf for _, leaf in self.leaves if "low" in leaf]
        self.low, self.high = (np.array([x for box in boxes for x in box[side]], float) for side in ("low", "high"))
        bounded = np.maximum(abs(self.low), abs(self.high)) < UNBOUNDED
        low, high = np.where(bounded, self.low, -1), np.where(bounded, self.high, 1)
        self.centre, self.radius = (high + low) / 2, (high - low) / 2
        self.centre = self.centre.clip(self.low, self.high) if anchored else self.centre
        choices = tuple(n for _, leaf in self.leaves for n in leaf.get("n", ()))
        self.shape = ActionShape(len(bounded), choices, bool(bounded.all()))

    def decode(self, action: Any, xp: ModuleType = np) -> list[Any]:
        """From a batch in the policy's units to a batch per leaf, within the space."""
        value, choice, parts = 0, self.shape.continuous, []
        if choice:
            constants = self.centre, self.radius, self.low, self.high
            centre, radius, low, high = constants if xp is np else map(xp.asarray, constants)
            values = xp.minimum(xp.maximum(centre + radius * action[:, :choice], low), high)
        for _, leaf in self.leaves:
            if "n" in leaf:
                picks = []
                for n, start in zip(leaf["n"], leaf["start"], strict=True):
                    picks.append(action[:, choice : choice + n].argmax(1)[:, None] + start)
                    choice += n
                part = _join(picks, xp)
            else:
                part = values[:, value : value + len(leaf["low"])]
                value += len(leaf["low"])
                if not leaf["dtype"].startswith("float"):
                    part = part.round()
            parts.append(_cast(part, leaf["dtype"], xp).reshape(-1, *leaf["shape"]))
        return parts

    def encode(self, parts: list[np.ndarray]) -> np.ndarray:
        """The inverse of `decode`."""
        flat = [(part.reshape(len(part), -1), leaf) for part, (_, leaf) in zip(parts, self.leaves, strict=True)]
        columns = []
        if self.shape.continuous:
            values = np.concatenate([part for part, leaf in flat if "n" not in leaf], 1)
            columns.append((values - self.centre) / np.where(self.radius > 0, self.radius, 1))
        for part, leaf in flat:
            for i, (n, start) in enumerate(zip(leaf.get("n", ()), leaf.get("start", ()), strict=True)):
                columns.append(part[:, i : i + 1] == np.arange(start, start + n))
                if not columns[-1].any(1).all():
                    raise ValueError(f"An action must be from {start} to {start + n - 1}.")
        return np.concatenate(columns, 1, dtype=np.float32)

    def for_envs(self, action: np.ndarray) -> Any:
        """Indexed by row, it gives what `env.step` takes."""
        if self.spec.get("shape") == [] and "n" in self.spec:  # one Discrete, whose steps are often quickest
            return [pick + self.spec["start"][0] for pick in action.argmax(1).tolist()]
        parts = self.decode(action)
        for i, (_, leaf) in enumerate(self.leaves):
            if not leaf["shape"]:
                parts[i] = parts[i].tolist() if "n" in leaf else list(map(np.asarray, parts[i]))
        if "shape" in self.spec:
            return parts[0]
        return [_assemble(self.spec, iter(row)) for row in zip(*parts, strict=True)]


def _assemble(spec: Spec, parts: Iterator[Any]) -> Any:
    if "dict" in spec:
        return {key: _assemble(item, parts) for key, item in spec["dict"].items()}
    return tuple(_assemble(item, parts) for item in spec["tuple"]) if "tuple" in spec else next(parts)


def _join(columns: list[Any], xp: ModuleType) -> Any:
    return columns[0] if len(columns) == 1 else xp.concatenate(columns, 1)


def _cast(x: Any, dtype: str, xp: ModuleType) -> Any:
    return x.astype(dtype) if xp is np else x.to(getattr(xp, dtype))


class Spaces:
    def __init__(self, description: dict[str, Any]) -> None:
        self.description = description
        self.actions = Actions(description["action"], description["anchored"])
        masks = description.get("mask"), sum(self.actions.shape.choices)
        self.observations = Observations(description["observation"], description["frames"], *masks)

    @classmethod
    def of(cls, env: Any, frames: int) -> "Spaces":
        observation, action = describe(env.observation_space, False), describe(env.action_space, True)
        return cls({"observation": observation, "action": action, "frames": frames, "anchored": True})

    def misfit(self, other: "Spaces") -> str | None:
        """Why networks made for these spaces cannot be used with the other ones, if they cannot."""
        for side in "observation", "action":
            own, theirs = (
                {name_of(side, path): _outline(x) for path, x in _leaves(s.description[side])} for s in (self, other)
            )
            if list(own.values()) != list(theirs.values()) or (len(own) > 1 and list(own) != list(theirs)):
                name = next((name for name in own | theirs if own.get(name) != theirs.get(name)), side)
                return f"its {name} is {own.get(name, 'absent')}, not {theirs.get(name, 'absent')}"
        if self.observations.shape.frames != other.observations.shape.frames:
            return f"its env.frame_stack is {self.observations.shape.frames}, not {other.observations.shape.frames}"
        return None


def name_of(root: str, path: Path) -> str:
    return ".".join([root, *map(str, path)])


def _outline(leaf: Spec) -> str:
    if "n" in leaf:
        return f"a choice among {' by '.join(map(str, leaf['n']))}"
    image = "low" not in leaf and _image_shape(leaf)
    return f"an image of {image}" if image else f"{math.prod(leaf['shape'])} numbers"

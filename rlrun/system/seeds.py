"""Independent random streams from one seed, also for code that draws from the global generators."""

import random
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

PURPOSES = ("weights", "agent", "environments", "evaluation", "globals", "inspection")


def stream(seed: int, purpose: str) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(PURPOSES.index(purpose),))


def number(seed: int, purpose: str) -> int:
    return int(stream(seed, purpose).generate_state(1)[0])


def seed_globals(seed: int, with_torch: bool = True) -> None:
    np.random.seed(seed)
    random.seed(seed)
    if with_torch and (torch := sys.modules.get("torch")):
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed(seed)


def global_states() -> dict[str, Any]:
    """As plain data, for a checkpoint."""
    states: dict[str, Any] = {"numpy": np.random.get_state(legacy=False), "random": random.getstate()}
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state().numpy()
        if torch.cuda.is_initialized():
            states["cuda"] = torch.cuda.get_rng_state().numpy()
    return states


def set_global_states(states: dict[str, Any]) -> None:
    if "numpy" in states:
        np.random.set_state(states["numpy"])
        random.setstate(states["random"])
    if "torch" in states:
        torch = sys.modules["torch"]
        torch.set_rng_state(torch.from_numpy(states["torch"]))
        if "cuda" in states and torch.cuda.is_initialized():
            torch.cuda.set_rng_state(torch.from_numpy(states["cuda"]))


@contextmanager
def globals_kept() -> Iterator[None]:
    """What is drawn or seeded inside leaves no mark."""
    generator, before = get_bit_generator(), global_states()
    try:
        yield
    finally:
        set_bit_generator(generator)
        set_global_states(before)


@contextmanager
def globals_lent() -> Iterator[None]:
    """Quicker, where whoever draws meanwhile has called `seed_anew`."""
    torch = sys.modules["torch"].default_generator
    generator, state, tensor = get_bit_generator(), random.getstate(), torch.get_state()
    yield
    set_bit_generator(generator)
    random.setstate(state)
    torch.set_state(tensor)


def seed_anew(seed: int) -> None:
    set_bit_generator(np.random.MT19937(0))
    seed_globals(seed)


class OwnGlobals:
    """Private stand-ins for the global generators, in force within `with`.

    NumPy's generator and the functions in `random` are exchanged, which is quick. For the libraries in `copied`, whose
    generator is reached in some other way, its state is.
    """

    def __init__(self, copied: Collection[str]) -> None:
        self.numpy: Any = np.random.MT19937(0)
        own = random.Random(0)
        self.functions = {} if "random" in copied else {name: getattr(own, name) for name in _FUNCTIONS}
        self.random = random.getstate() if "random" in copied else None
        self.generator = sys.modules["torch"].default_generator if "torch" in copied else None
        self.torch = self.generator and self.generator.get_state()

    def __enter__(self) -> None:
        _RANDOM.update(self.functions)
        self._swap()

    def __exit__(self, *_: Any) -> None:
        _RANDOM.update(_FUNCTIONS)
        self._swap()

    def drawn_since(self, seed: int) -> bool:
        """Whether anything was drawn from them since they got this seed."""
        with self:
            return (np.random.random(), random.random()) != (
                np.random.RandomState(seed).random(),
                random.Random(seed).random(),
            )

    def _swap(self) -> None:
        self.numpy, own = get_bit_generator(), self.numpy
        set_bit_generator(own)
        if self.random:
            self.random, state = random.getstate(), self.random
            random.setstate(state)
        if self.generator:
            self.torch, tensor = self.generator.get_state(), self.torch
            self.generator.set_state(tensor)


def is_random_function(x: Any) -> bool:
    return any(x is function for function in _FUNCTIONS.values())


_RANDOM = vars(random)
_FUNCTIONS = {name: x for name, x in _RANDOM.items() if isinstance(getattr(x, "__self__", None), random.Random)}

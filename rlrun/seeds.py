"""Independent random streams from one seed."""

import numpy as np

PURPOSES = ("weights", "agent", "environments", "evaluation", "globals")


def stream(seed: int, purpose: str) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(PURPOSES.index(purpose),))

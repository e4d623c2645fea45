"""How far a mean over a few seeds can be trusted."""

from functools import cache

import numpy as np


def interval(samples: np.ndarray) -> np.ndarray:
    """Student's 95% interval of the mean over the first axis. With this few seeds, a bootstrap would be too narrow."""
    n, mean = len(samples), samples.mean(0)
    half = critical_value(n - 1) * samples.std(0, ddof=1) / n**0.5 if n > 1 else 0 * mean
    return np.array([mean - half, mean + half])


@cache
def critical_value(freedom: int) -> float:
    """With t = sqrt(freedom) tan(x), Student's density is cos(x) ** (freedom - 1), on a finite range."""
    x = (np.arange(200_000) + 0.5) / 200_000 * np.pi / 2
    mass = np.cumsum(np.cos(x) ** (freedom - 1))
    return float(freedom**0.5 * np.tan(np.interp(0.95, mass / mass[-1], x)))

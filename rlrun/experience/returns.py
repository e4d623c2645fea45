"""Return estimators, as pure functions of trajectories laid end to end."""

import numpy as np


def discounted_returns(reward: np.ndarray, last: np.ndarray, gamma: float) -> np.ndarray:
    """G_t = r_t + gamma * G_{t+1}, starting afresh behind every row marked `last`."""
    returns, total = [], 0.0
    for r, ends in zip(reward[::-1].tolist(), last[::-1].tolist(), strict=True):
        total = r if ends else r + gamma * total
        returns.append(total)
    return np.array(returns[::-1], np.float32)


def gae(
    reward: np.ndarray,
    value: np.ndarray,
    next_value: np.ndarray,
    terminated: np.ndarray,
    last: np.ndarray,
    gamma: float,
    lam: float,
) -> np.ndarray:
    """Generalised advantage estimates (Schulman et al. 2016). A time limit bootstraps; a termination does not."""
    td_error = reward + gamma * next_value * ~terminated - value
    return discounted_returns(td_error, last, gamma * lam)

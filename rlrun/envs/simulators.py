"""Calls `reset` and `step` on environments: in this process, or in a helper that shares memory with it."""

import mmap
import multiprocessing
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rlrun.envs.make import Env
from rlrun.envs.spaces import Observations
from rlrun.errors import ConfigError, Error, describe
from rlrun.forks import Fork

Outcome = Sequence[Any]  # reward, terminated, done
SPINS = 5000  # tries, over about half a millisecond, before sleeping: waking up takes longer than a step


def shared_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array that forked processes write to as well."""
    size = int(np.prod(shape))
    return np.frombuffer(mmap.mmap(-1, max(1, size * np.dtype(dtype).itemsize)), dtype, size).reshape(shape)


class Simulators:
    def __init__(self, envs: Sequence[Env], observations: Observations) -> None:
        self.envs, self.observations = envs, observations
        # Observations are copied in here at once, since an environment may reuse its array.
        self.raw = [shared_zeros((len(envs), *leaf["shape"]), leaf["dtype"]) for _, leaf in observations.leaves]
        self.plain = observations.leaves[0][0] == ()
        self.infos: list[list[dict[str, Any]]] = [[] for _ in envs]

    def reset(self, i: int, seed: int) -> dict[str, float]:
        """Returns the mean and the last value of each number in the infos of the episode before."""
        infos, self.infos[i] = self.infos[i], []
        result = self.envs[i].reset(seed=seed)
        try:
            observation, _ = result
            self._store(i, observation)
        except (ValueError, TypeError, KeyError) as error:
            raise ConfigError(f"reset() must return (observation, info), matching observation_space: {error}") from None
        summary = {}
        for key, numbers in _numbers(infos).items():
            summary[f"info/{key}"], summary[f"info_last/{key}"] = sum(numbers) / len(numbers), numbers[-1]
        return summary

    def step(self, i: int, action: Any) -> Outcome:
        observation, reward, terminated, truncated, info = self.envs[i].step(action)
        self._store(i, observation)
        if info:
            self.infos[i].append(info.copy())
        reward = reward.item() if isinstance(reward, np.ndarray) else float(reward)
        return reward, bool(terminated), bool(terminated or truncated)

    def _store(self, i: int, observation: Any) -> None:
        if self.plain:
            self.raw[0][i] = observation
        else:
            for rows, part in zip(self.raw, self.observations.split(observation), strict=True):
                rows[i] = part


class Helper(Fork):
    """A forked process that takes over the environments in `rows`, whose actions must be one Box."""

    def __init__(self, simulators: Simulators, rows: slice) -> None:
        self.simulators, self.rows = simulators, rows
        space, n = simulators.envs[0].action_space, len(simulators.envs[rows])
        self.actions = shared_zeros((n, *(space.shape or ())), space.dtype)
        self.active, self.outcomes = shared_zeros((n,), bool), shared_zeros((n, 3), float)
        self.mail = shared_zeros((1,), bool)  # the other side is to read the pipe
        context = multiprocessing.get_context("fork")
        self.asked, self.answered = context.Semaphore(0), context.Semaphore(0)
        super().__init__(self._serve)

    def begin_step(self, actions: np.ndarray, active: list[bool]) -> None:
        self.actions[:], self.active[:] = actions[self.rows], active[self.rows]
        self.asked.release()

    def end_step(self) -> list[Outcome]:
        self._answer()
        return [(reward, terminated > 0, done > 0) for reward, terminated, done in self.outcomes.tolist()]

    def reset(self, i: int, seed: int) -> dict[str, float]:
        self.mail[0] = True
        self.pipe.send((i, seed))
        self.asked.release()
        return dict(self._answer())

    def _answer(self) -> Any:
        if not _wait(self.answered, self.process.is_alive):
            raise Error("A process that stepped environments has died.")
        if not self.mail[0]:
            return None
        self.mail[0] = False
        if isinstance(answer := self.pipe.recv(), Error):
            raise answer
        return answer

    def _serve(self, pipe: Any) -> None:
        while _wait(self.asked, lambda: True):
            try:
                if self.mail[0]:
                    pipe.send(self.simulators.reset(*pipe.recv()))
                else:
                    for row, active in enumerate(self.active.tolist()):
                        self.outcomes[row] = (
                            self.simulators.step(self.rows.start + row, self.actions[row]) if active else 0
                        )
            except Exception as error:
                self.mail[0] = True
                pipe.send(Error(describe(error)))
            self.answered.release()


def _wait(semaphore: Any, worth_waiting: Callable[[], bool]) -> bool:
    for _ in range(SPINS):
        if semaphore.acquire(False):
            return True
    while not semaphore.acquire(timeout=0.05):
        if not worth_waiting():
            return False
    return True


def _numbers(infos: list[dict[str, Any]]) -> dict[str, list[float]]:
    """The numbers under each key, nested dicts included."""
    found: dict[str, list[float]] = {}
    for key in set().union(*infos):
        values = [info[key] for info in infos if key in info]
        if isinstance(values[-1], dict):
            inner = _numbers([value for value in values if isinstance(value, dict)])
            found |= {f"{key}/{name}": numbers for name, numbers in inner.items()}
        elif numbers := [float(value) for value in values if isinstance(value, _NUMBER)]:
            found[str(key)] = numbers
    return found


_NUMBER = (float, int, np.floating, np.integer, np.bool_)

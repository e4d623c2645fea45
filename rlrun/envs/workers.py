"""Simulators in another process, which shares memory with this one for a step's arrays."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from rlrun.envs.make import Recipe
from rlrun.envs.simulator import Outcome, Simulator
from rlrun.envs.spaces import Spaces
from rlrun.envs.trial import Findings, fresh_trace
from rlrun.errors import Error
from rlrun.system.processes import Child, Died, Failure, answer, context

SPINS = 5000  # tries, over about half a millisecond, before sleeping: waking up takes longer than a step
STARTING_SECONDS = 60
IDLE = 0.0, False, False
Calls = dict[int, tuple[Any, ...]]  # arguments, by the environment's number


def context_for(recipe: Recipe) -> Any:
    return context(may_fork=not recipe.config.pixels)  # a graphics context does not survive a fork


def check_in_new_process(recipe: Recipe, spaces: Spaces, seed: int, trace: list[Any] | None) -> None:
    """Raises unless the environment does here what it did in the main process."""
    if trace is not None and repr(fresh_trace(recipe, spaces, seed, len(trace))) != repr(trace):
        raise Error("it behaves differently there")


class Board:
    """The arrays of a step, for all environments, in memory that workers share."""

    def __init__(self, spaces: Spaces, n: int, memory: Any) -> None:
        """`memory` is a buffer, or a function that makes one of a given size."""
        layout = [((n, spaces.actions.shape.size), "float32"), ((n,), "bool"), ((n, 3), "float64"), ((n,), "bool")]
        layout += [((n, *leaf["shape"]), leaf["dtype"]) for _, leaf in spaces.observations.inputs]
        sizes = [-(-math.prod(shape) * np.dtype(dtype).itemsize // 64) * 64 for shape, dtype in layout]
        self.memory = memory(sum(sizes)) if callable(memory) else memory
        self.action, self.active, self.outcomes, self.mail, *self.rows = (
            np.ndarray(shape, dtype, self.memory, sum(sizes[:i])) for i, (shape, dtype) in enumerate(layout)
        )


class Worker:
    """Makes and steps the environments in `rows`. Each request is begun and then ended, so that all work at once."""

    def __init__(self, recipe: Recipe, found: Findings, board: Board, rows: range, seeds: Sequence[int]) -> None:
        how = context_for(recipe)
        self.board, self.rows, self.busy = board, rows, True
        self.asked, self.answered = how.Semaphore(0), how.Semaphore(0)
        check = recipe, found.spaces, found.seed, None if found.known else found.trace
        shared = board.memory, self.asked, self.answered
        self.child = Child(_serve, check, rows, seeds, how=how, shared=shared)

    def wait_until_ready(self, patience: float) -> None:
        self.child.receive(STARTING_SECONDS + patience)
        self.busy = False

    def begin_step(self) -> None:
        self.busy = True
        self.asked.release()

    def end_step(self) -> list[Outcome]:
        if not _wait(self.answered, self.child.process.is_alive) or self.board.mail[self.rows.start]:
            self.end_calls()
        self.busy = False
        outcomes = self.board.outcomes[self.rows.start : self.rows.stop].tolist()
        return [(reward, terminated > 0, done > 0) for reward, terminated, done in outcomes]

    def begin_calls(self, method: str, calls: Calls) -> None:
        self.board.mail[self.rows.start] = True
        self.begin_step()
        self.child.send((method, calls))

    def end_calls(self) -> dict[int, Any]:
        try:
            return dict(self.child.receive())
        except Died as error:
            raise Error(f"A process that stepped environments has died: {error}.") from None
        finally:
            self.board.mail[self.rows.start] = self.busy = False

    def close(self) -> None:
        if not self.busy:
            with suppress(Exception):
                self.begin_calls("close", dict.fromkeys(self.rows, ()))
                self.child.receive(5)
        self.child.close()


def _serve(pipe: Any, memory: Any, asked: Any, answered: Any, check: Any, rows: range, seeds: Sequence[int]) -> None:
    recipe, spaces = check[:2]
    board, own = Board(spaces, len(seeds), memory), slice(rows.start, rows.stop)
    simulators: dict[int, Simulator] = {}

    def start() -> None:
        check_in_new_process(*check)
        simulators.update({i: Simulator(recipe, spaces, board.rows, i, seeds[i]) for i in rows})

    def call(method: str, calls: Calls) -> dict[int, Any]:
        return {i: getattr(simulators[i], method)(*arguments) for i, arguments in calls.items()}

    answer(pipe, start)
    while _wait(asked, lambda: True):
        if board.mail[rows.start]:
            answer(pipe, lambda: call(*pipe.recv()))
            continue
        try:
            work = simulators.values(), spaces.actions.for_envs(board.action[own]), board.active[own].tolist()
            board.outcomes[own] = [x.step(action) if active else IDLE for x, action, active in zip(*work, strict=True)]
        except (Exception, SystemExit) as error:
            board.mail[rows.start] = True
            answered.release()
            answer(pipe, Failure, error)
        else:
            answered.release()


def _wait(semaphore: Any, worth_waiting: Callable[[], bool]) -> bool:
    for _ in range(SPINS):
        if semaphore.acquire(False):
            return True
    while not semaphore.acquire(timeout=0.05):
        if not worth_waiting():
            return False
    return True

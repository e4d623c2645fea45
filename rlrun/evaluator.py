"""Evaluates in a forked process, on a core that training leaves idle, while training goes on."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rlrun.agents import Agent
from rlrun.errors import Error, describe
from rlrun.forks import Fork


class Evaluator(Fork):
    """`play` scores `agent`. The process has a copy of both, and takes one set of weights at a time."""

    def __init__(self, agent: Agent, play: Callable[[], list[float]]) -> None:
        super().__init__(partial(_serve, agent, play))

    def begin(self, weights: dict[str, Tensor]) -> None:
        """If the process has died, `returns` says so."""
        with suppress(OSError):
            self.pipe.send({name: tensor.numpy() for name, tensor in weights.items()})

    def ready(self) -> bool:
        return self.pipe.poll()

    def returns(self) -> list[float]:
        try:
            answer = self.pipe.recv()
        except (EOFError, OSError):
            raise Error("The process that evaluated the policy has died.") from None
        if isinstance(answer, Error):
            raise answer
        return list(answer)


def _serve(agent: Agent, play: Callable[[], list[float]], pipe: Any) -> None:
    torch.set_num_threads(1)  # the parent's pool of threads does not survive the fork
    while True:
        agent.load_state_dict({name: torch.from_numpy(array) for name, array in pipe.recv().items()})
        try:
            pipe.send(play())
        except Exception as error:
            pipe.send(Error(describe(error)))

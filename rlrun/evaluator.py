"""Evaluates in a forked process, on a core that training leaves idle, while training goes on."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from rlrun.agents import Agent
from rlrun.errors import Error, describe


class Evaluator:
    """`play` scores `agent`. The process has a copy of both, and takes one set of weights at a time."""

    def __init__(self, agent: Agent, play: Callable[[], list[float]]) -> None:
        context = multiprocessing.get_context("fork")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, agent, play), daemon=True)
        self.process.start()
        theirs.close()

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

    def close(self) -> None:
        self.process.kill()
        self.process.join()


def _serve(pipe: Any, agent: Agent, play: Callable[[], list[float]]) -> None:
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGUSR2:
        signal.signal(number, signal.SIG_IGN)  # the run waits for this evaluation before it saves
    threading.Thread(target=_follow_parent, daemon=True).start()
    torch.set_num_threads(1)  # the parent's pool of threads does not survive the fork
    while True:
        agent.load_state_dict({name: torch.from_numpy(array) for name, array in pipe.recv().items()})
        try:
            pipe.send(play())
        except Exception as error:
            pipe.send(Error(describe(error)))


def _follow_parent() -> None:
    """This process shares the run's lock, so it must not outlive a run that is killed."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(0)

"""A step's first call: it runs eagerly, under watch, and is then undone. Its result is what compiled code must give."""

import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlrun.agents import Agent
from rlrun.engine.watch import Watch
from rlrun.nn.random import Draw
from rlrun.nn.step import Step
from rlrun.system.seeds import global_states, set_global_states


class Moment:
    """An agent's tensors and generators, to go back to."""

    def __init__(self, agent: Agent) -> None:
        self.agent, self.tensors = agent, [x.detach().clone() for x in agent.state_tensors()]
        self.generator, self.globals = copy.deepcopy(agent.random.generator), global_states()

    def restore(self) -> None:
        for tensor, value in zip(self.agent.state_tensors(), self.tensors, strict=True):
            tensor.detach().copy_(value)
        self.agent.random.generator.bit_generator.state = self.generator.bit_generator.state
        set_global_states(self.globals)


class Rehearsal:
    def __init__(self, step: Step, agent: Agent, arguments: tuple[Any, ...]) -> None:
        self.method, self.before = partial(agent.executor.eagerly, step, agent), Moment(agent)
        self.draws: list[Draw] = []
        agent.random.source = lambda draw: self.draws.append(draw) or agent.random.draw(*draw)  # type: ignore[func-returns-value]
        try:
            with Watch(agent) as self.watch:
                self.result = self.method(*arguments)
        finally:
            agent.random.source = None
        self.after, self.fault = Moment(agent), self.watch.fault
        twin = copy.deepcopy(self.before.generator)
        for kind, shape in self.draws:
            getattr(twin, kind)(shape, dtype=np.float32)
        if twin.bit_generator.state != agent.random.generator.bit_generator.state:
            self.fault = self.fault or "it draws from self.random.generator, and not from self.random"


@dataclass
class Agreement:
    """Tells rounding from a wrong program. Adam's first step is the sign of a gradient, which rounding can flip for a
    few weights, so the state is judged as a whole."""

    before: list[Tensor]
    after: list[Tensor]
    outputs: list[Tensor]
    row: int | None  # in a stack

    def __call__(self, inputs: list[Tensor], outputs: list[Tensor]) -> bool:
        if not all(x.isfinite().all() for x in (*self.after, *self.outputs)):
            return True  # the run has diverged, and will say so
        inputs, outputs = ([(x if self.row is None else x[self.row]).double() for x in xs] for xs in (inputs, outputs))
        error = change = 0.0
        for got, before, after in zip(inputs, self.before, self.after, strict=False):
            own_error, own_change = (float((x.double() - after).norm()) for x in (got, before))
            if own_change > 1e-6 * float(after.double().norm()) + 1e-5 and torch.equal(got, before.double()):
                return False  # a change that it left out
            error, change = error + own_error**2, change + own_change**2
        close = [
            torch.allclose(got, x.double(), rtol=0.05, atol=0.02) for got, x in zip(outputs, self.outputs, strict=True)
        ]
        return all(close) and error <= 0.25 * change + 1e-10

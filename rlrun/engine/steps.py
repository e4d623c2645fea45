"""Swaps agents' tensor steps for compiled ones. Several agents share each call, as a stack."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from greenlet import getcurrent, greenlet
from torch import Tensor

from rlrun.agents import Agent
from rlrun.errors import Error
from rlrun.nn.step import leaves


class StackFailed(BaseException):
    """The runs cannot go on together, though each may alone. No member's failure, so it passes their handlers."""


class CompiledStep:
    """One tensor step of every agent in `engine`, with fixed buffers for its inputs."""

    def __init__(self, engine: "Engine", name: str, caller: Agent, arguments: tuple[Any, ...]) -> None:
        # Imported late: they load torch's compiler, which takes a second that eager runs need not pay.
        from rlrun.engine.compile import compile_graph
        from rlrun.engine.trace import trace

        self.name = name
        self.traced = traced = trace(caller, caller.tensor_steps[name], arguments)
        runs = len(engine.agents)
        host = [torch.stack([example.cpu()] * runs) for example in traced.inputs]
        self.slots = [[x.numpy()[run, ...] for x in host] for run in range(runs)]
        self.generators = [agent.random.generator for agent in engine.agents]
        host = host if engine.stacked else [x[0] for x in host]
        on_device = [x.to(caller.random.device) for x in host]
        self.copies = [(target, source) for target, source in zip(on_device, host, strict=True) if not target.is_cpu]
        inputs = [engine.state[i] for i in traced.state] + on_device
        self.program = compile_graph(traced.graph, inputs, engine.stacked, partial(engine.announce, name))

    def load(self, run: int, arguments: tuple[Any, ...]) -> None:
        arrays, slots = leaves(arguments), iter(self.slots[run])
        for i, slot in zip(self.traced.arrays, slots, strict=False):
            if arrays[i].shape != slot.shape:
                raise Error(f"The tensor step {self.name} got shape {arrays[i].shape} after {slot.shape}.")
            slot[...] = arrays[i]
        for (kind, _), slot in zip(self.traced.draws, slots, strict=True):
            getattr(self.generators[run], kind)(out=slot, dtype=np.float32)

    def run(self) -> list[Tensor]:
        for target, source in self.copies:
            target.copy_(source, non_blocking=True)  # the source is pageable, so it is free again on return
        return self.program()

    def result(self, outputs: Sequence[Tensor]) -> Any:
        return dict(zip(self.traced.keys, outputs, strict=True)) if self.traced.keys is not None else outputs[0]


class Engine:
    """Compiles each tensor step at its first call.

    With several agents, each one's tensors become a row of the stack's, and each trains in a greenlet of its own, by
    the ordinary loop. A greenlet pauses at a tensor step until all have reached it; then one call serves them all.
    """

    def __init__(
        self, agents: Sequence[Agent], announce: Callable[[str], None], give_up: Callable[[str, Exception], None]
    ) -> None:
        """`announce` hears of a step that is about to be compiled. `give_up` hears of one that could not be, and must
        raise unless it is to run eagerly."""
        self.agents, self.announce, self.give_up, self.stacked = agents, announce, give_up, len(agents) > 1
        self.steps: dict[str, CompiledStep] = {}
        self.state = []
        for tensors in zip(*(agent.state_tensors() for agent in agents), strict=True):
            if self.stacked:
                self.state.append(torch.stack(tensors).detach())
                for tensor, row in zip(tensors, self.state[-1], strict=True):
                    tensor.data = row
            else:
                self.state.append(tensors[0].detach())
        for run, agent in enumerate(agents):
            for name in agent.tensor_steps:
                setattr(agent, name, partial(self._call, run, name))

    def _call(self, run: int, name: str, *arguments: Any) -> Any:
        step = self.steps.get(name)
        if step is None:
            agent = self.agents[run]
            try:
                step = self.steps[name] = CompiledStep(self, name, agent, arguments)
            except Exception as error:
                self.give_up(name, error)
                setattr(agent, name, agent.eager(name))
                return getattr(agent, name)(*arguments)
        step.load(run, arguments)
        return step.result(getcurrent().parent.switch(step) if self.stacked else step.run())

    def run_together(self, loops: Sequence[Callable[[], None]]) -> None:
        """Run one function per agent until all have returned. The rows of those that end early idle on, unread."""
        members = {run: greenlet(loop) for run, loop in enumerate(loops)}
        wanted = [member.switch() for member in members.values()]
        while members := {run: member for run, member in members.items() if not member.dead}:
            step, *others = {step for step in wanted if step is not None}
            if others:
                raise StackFailed("the runs called different tensor steps")
            outputs = [output.unbind() for output in step.run()]
            wanted = [member.switch([rows[run] for rows in outputs]) for run, member in members.items()]

"""Carries out agents' tensor steps with compiled code, where that gives eager's result. A stack shares each call."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from greenlet import getcurrent, greenlet
from torch import Tensor

from rlrun.agents import Agent
from rlrun.engine.compile import Program, compile_ahead, compile_graph, content
from rlrun.engine.rehearsal import Agreement, Moment, Rehearsal
from rlrun.engine.trace import Traced, results, trace
from rlrun.engine.watch import Guards
from rlrun.errors import Error, first_line
from rlrun.nn.step import Executor, Step, leaves
from rlrun.system.processes import Child


class StackFailed(BaseException):
    """The runs cannot go on together, though each may alone. No member's failure, so it passes their handlers."""


class CompiledStep:
    """One tensor step of every agent in `engine`, with fixed buffers for its inputs."""

    program: Program

    def __init__(self, engine: "Engine", row: int, arguments: tuple[Any, ...], first: Rehearsal, traced: Traced):
        self.traced, self.layout = traced, _layout(leaves(arguments))
        self.content = content(traced.graph)  # before lowering changes it
        self.keys = list(first.result) if isinstance(first.result, dict) else None
        runs, device = len(engine.agents), engine.agents[row].random.device
        host = [torch.stack([example.cpu()] * runs) for example in traced.inputs]
        self.slots = [[x.numpy()[run, ...] for x in host] for run in range(runs)]
        self.generators = [agent.random.generator for agent in engine.agents]
        host = host if engine.stacked else [x[0] for x in host]
        on_device = [x.to(device) for x in host]
        self.copies = [(target, source) for target, source in zip(on_device, host, strict=True) if not target.is_cpu]

        self.load(row, arguments)
        self._send()
        before, after = ([moment.tensors[i] for i in traced.state] for moment in (first.before, first.after))
        agrees = Agreement(before, after, [x.detach() for x in results(first.result)], row if engine.stacked else None)
        inputs = [engine.state[i] for i in traced.state] + on_device
        self.job = traced.graph, inputs, engine.stacked, agrees  # for the compiler

    def load(self, row: int, arguments: tuple[Any, ...]) -> bool:
        """False, with nothing drawn, if the arguments are not like those that it was compiled for."""
        arrays, slots = leaves(arguments), iter(self.slots[row])
        if _layout(arrays) != self.layout:
            return False
        for i, slot in zip(self.traced.arrays, slots, strict=False):
            slot[...] = arrays[i] if type(arrays[i]) is np.ndarray else arrays[i].cpu().numpy()
        for (kind, _), slot in zip(self.traced.draws, slots, strict=False):
            getattr(self.generators[row], kind)(out=slot, dtype=np.float32)
        for draw, slot in zip(self.traced.torch_draws, slots, strict=True):
            slot[...] = draw().cpu().numpy()
        return True

    def run(self) -> list[Tensor]:
        self._send()
        return self.program()

    def result(self, outputs: Sequence[Tensor]) -> Any:
        return dict(zip(self.keys, outputs, strict=True)) if self.keys is not None else outputs[0] if outputs else None

    def _send(self) -> None:
        for target, source in self.copies:
            target.copy_(source, non_blocking=True)  # the source is pageable, so it is free again on return


def _layout(arrays: list[Any]) -> list[Any]:
    return [(x.shape, x.dtype) if isinstance(x, _ARRAYS) else (type(x), x) for x in arrays]


_ARRAYS = np.ndarray, Tensor


class Engine:
    """Compiles each tensor step at its first call.

    With several agents, each one's tensors become a row of the stack's, and each trains in a greenlet of its own, by
    the ordinary loop. A greenlet pauses at a tensor step until all have reached it; then one call serves them all.
    """

    def __init__(
        self, agents: Sequence[Agent], say: Callable[[str], None], eager: set[str], open_to_change: bool
    ) -> None:
        """The steps in `eager` are left as they are, and any that cannot be compiled joins them. Agents are
        `open_to_change` if code other than rlrun's can reach them."""
        self.agents, self.say, self.eager, self.open_to_change = agents, say, eager, open_to_change
        self.stacked = len(agents) > 1
        self.steps: dict[Step, CompiledStep] = {}
        self.ahead: dict[Step, Child | None] = {}  # processes that compile steps before their first call
        self.state = []
        for tensors in zip(*(agent.state_tensors() for agent in agents), strict=True):
            if self.stacked:
                self.state.append(torch.stack(tensors).detach())
                for tensor, row in zip(tensors, self.state[-1], strict=True):
                    tensor.data = row
            else:
                self.state.append(tensors[0].detach())
        self.members = [Member(self, row) for row in range(len(agents))]
        for agent, member in zip(agents, self.members, strict=True):
            agent.executor = member

    def close(self) -> None:
        for child in filter(None, self.ahead.values()):
            child.close()

    def give_up(self, step: Step, reason: str) -> None:
        if self.stacked and step in self.steps:  # others may be waiting in it
            raise StackFailed(f"{step.name} cannot stay compiled, as {reason}")
        self.eager.add(step.name)
        self.say(f"{step.name} runs eagerly, as {reason}")

    def run_together(
        self, loops: Sequence[Callable[[], None]], away: Callable[[], AbstractContextManager[Any]]
    ) -> None:
        """Run one function per agent until all have returned. The rows of those that end early idle on, unread.

        A member is within `away` while the others run.
        """
        self.away = away
        members = {row: greenlet(loop) for row, loop in enumerate(loops)}
        wanted = [member.switch() for member in members.values()]
        while members := {row: member for row, member in members.items() if not member.dead}:
            step, *others = {step for step in wanted if step is not None}
            if others:
                raise StackFailed("the runs called different tensor steps")
            outputs = [output.unbind() for output in step.run()]
            wanted = [member.switch([rows[row] for rows in outputs]) for row, member in members.items()]


class Member(Executor):
    def __init__(self, engine: Engine, row: int) -> None:
        self.engine, self.row = engine, row
        self.guards: dict[Step, Guards | None] = {}  # of the steps that this agent has called

    def call(self, step: Step, agent: Agent, arguments: tuple[Any, ...]) -> Any:
        engine = self.engine
        if step.name in engine.eager or not agent.training:
            return self.eagerly(step, agent, *arguments)
        if step not in self.guards:
            if first := self._prepare(step, agent, arguments):
                return first.result
        elif (guards := self.guards[step]) and (changed := guards.broken()):
            engine.give_up(step, f"it reads {changed}, a Python value that changes")
            return self.eagerly(step, agent, *arguments)
        compiled = engine.steps[step]
        if not compiled.load(self.row, arguments):
            engine.give_up(step, "its arguments change in shape, or are Python values that change")
            return self.eagerly(step, agent, *arguments)
        if not engine.stacked:
            return compiled.result(compiled.run())
        with engine.away():
            return compiled.result(getcurrent().parent.switch(compiled))

    def settle(self) -> None:
        """Before a checkpoint: a resumed run must not compile anew what this one will find changed."""
        for step, guards in self.guards.items():
            if step.name not in self.engine.eager and guards and (changed := guards.broken()):
                self.engine.give_up(step, f"it reads {changed}, a Python value that changes")

    def _announce(self, step: Step, agent: Agent) -> None:
        """This step is not in the cache, so those that follow it are probably not either."""
        engine = self.engine
        if step in engine.ahead:
            return
        names = [step.name]
        for name, arguments in [] if engine.open_to_change else agent.foresee():  # a user's code may leave traces
            other = getattr(type(agent), name)
            if other is step or other in engine.steps or other in engine.ahead or name in engine.eager:
                continue
            before = Moment(agent)
            with suppress(Exception):  # its own first call will say what is wrong
                if not (first := Rehearsal(other, agent, arguments)).fault:
                    before.restore()
                    traced = trace(agent, first.method, arguments, first.draws)
                    before.restore()
                    engine.ahead[other] = compile_ahead(*CompiledStep(engine, self.row, arguments, first, traced).job)
                    names.append(name)
            before.restore()
        engine.say(f"Compiling {', '.join(names)}; later runs will reuse {'them' if names[1:] else 'it'}")

    def _prepare(self, step: Step, agent: Agent, arguments: tuple[Any, ...]) -> Rehearsal | None:
        """Returns the rehearsal if it is to count as the call, since the step stays eager."""
        engine, shared = self.engine, self.engine.steps.get(step)
        self.guards[step] = None
        if shared and not any(member.guards.get(step) for member in engine.members):
            return None
        first = Rehearsal(step, agent, arguments)
        if first.fault:
            engine.give_up(step, first.fault)
            return first
        guards = Guards(first.watch) if first.watch.foreign or engine.open_to_change else None
        try:
            if guards and (moving := {"updates", "steps"} & {key for _, key, _ in guards.values}):
                raise Error(f"it reads self.{moving.pop()}, a Python value that changes")
            first.before.restore()
            traced = trace(agent, first.method, arguments, first.draws)
            first.before.restore()
            tensors = agent.state_tensors()
            if [x.data_ptr() for x in tensors] != [
                (x[self.row] if engine.stacked else x).data_ptr() for x in engine.state
            ]:
                raise Error("a parameter or a buffer has been replaced, and not changed in place")
            if not shared:
                compiled = CompiledStep(engine, self.row, arguments, first, traced)
                compiled.program = compile_graph(*compiled.job, partial(self._announce, step, agent))
                engine.steps[step] = compiled
                del compiled.job
            elif content(traced.graph) != shared.content:
                raise Error("it reads a Python value that differs between the runs")
        except Exception as error:
            first.after.restore()
            engine.give_up(
                step, first_line(error) if isinstance(error, Error) else f"compiling failed ({first_line(error)})"
            )
            return first
        first.before.restore()
        if guards:
            guards.hold([tensors[i] for i in traced.state])
            self.guards[step] = guards
        return None

"""The one training loop, for every algorithm. All else that a run does is a callback."""

import time
from contextlib import ExitStack
from typing import Any

import numpy as np

from rlrun.config.schema import Config
from rlrun.envs.batch import Envs
from rlrun.runs import checkpoint
from rlrun.runs.folder import CHECKPOINT
from rlrun.runs.record import Record
from rlrun.system.interrupts import Interrupts
from rlrun.training import chores, state
from rlrun.training.build import Parts
from rlrun.training.callback import Callback, overrides
from rlrun.training.diagnosis import Diagnosis

TICK_SECONDS = 0.25


class Training:
    """A run in progress, which callbacks get as `run`."""

    def __init__(self, parts: Parts, envs: Envs, record: Record, interrupts: Interrupts, stack: ExitStack) -> None:
        self.parts, self.envs, self.record, self.interrupts = parts, envs, record, interrupts
        self.config: Config = parts.config
        self.agent, self.dir, self.status = parts.agent, record.folder, "running"
        self.action: np.ndarray | None = None  # one that was chosen, and has not been carried out
        self.called: dict[str, int] = {}  # the step of each callback's last on_interval
        self.eager = set[str]()  # the tensor steps that cannot be compiled
        self.logged = self.saved = -1
        self.stopped, self.next_tick = False, 0.0
        self.whole = False  # whether the run can be saved as it stands
        self.starting = self.tracked = False
        self.evaluation = chores.Evaluation(self, stack)  # before there is experience, which a fork would keep
        self.agent.start()
        own = Diagnosis(self), chores.Logging(self), self.evaluation, chores.Filming(self), chores.Saving(self)
        self.chores = [chores.Schedules(self), *own]
        self.callbacks: dict[str, Callback] = {"Schedules": self.chores[0]}
        self.callbacks |= {str(i): callback for i, callback in enumerate(parts.callbacks)}
        self.callbacks |= {type(chore).__name__: chore for chore in own}
        events = [name for name in vars(Callback) if name.startswith("on_")]
        self.listeners = {
            name: [getattr(x, name) for x in self.callbacks.values() if overrides(x, name)] for name in events
        }

    def train(self) -> str | None:
        """Returns why it stopped short, if it did."""
        clock, interrupts = self.agent.clock, self.interrupts
        while (until := self.call_those_due()) and not self.finished():
            if interrupts.due(clock.steps):
                self.save()
                if not interrupts.hand_over():
                    return interrupts.reason()
            while clock.steps < until and not (self.stopped or interrupts.due(clock.steps)):
                self.advance()
                if time.perf_counter() > self.next_tick:
                    break
        self.emit("on_finish")
        return None

    def advance(self) -> None:
        """One step of all environments. An agent that overlaps learns meanwhile, from the steps before this one."""
        agent, envs, active = self.agent, self.envs, self.agent.active
        self.whole = False
        if self.action is None:
            self.action = agent.act(envs.obs)
        before = agent.clock.steps
        if not self.parts.setup.in_turn:
            envs.begin_step(self.action, active)
        if agent.overlaps:
            agent.clock.steps += sum(active)
            agent.learn_if_due()
            agent.clock.steps = before
        if self.parts.setup.in_turn:
            envs.begin_step(self.action, active)
        self.whole = True
        timestep = envs.end_step(self.action, active)
        self.whole, self.action, agent.clock.steps = False, None, before + sum(active)
        for episode in envs.finished:
            agent.begin_episode(episode.env)
        agent.observe(timestep)
        if not agent.overlaps:
            agent.learn_if_due()
        self.whole = True
        for episode in envs.finished:
            episode.ended_at = before + sum(active[: episode.env + 1])  # so that no two share a point on the curve
            self.emit("on_episode", episode)

    def call_those_due(self) -> float:
        """Returns the step at which the next is."""
        until: float = self.config.steps
        for name, callback in self.callbacks.items():
            if callback.every and self.steps // callback.every > self.called.get(name, 0) // callback.every:
                before, self.called[name] = self.called.get(name, 0), self.steps
                try:
                    callback.on_interval(self)
                except BaseException:
                    self.called[name] = before  # a resumed run calls it again
                    raise
            if callback.every:
                until = min(until, (self.steps // callback.every + 1) * callback.every)
        if time.perf_counter() > self.next_tick:
            self.next_tick = time.perf_counter() + TICK_SECONDS
            for chore in self.chores:
                chore.on_tick(self)
        return until

    def finished(self) -> bool:
        target, evaluations = self.config.stop_at_return, self.record.evaluations
        reached = target is not None and self.record.evaluated_steps() > 0 and evaluations[-1][1] >= target
        return self.steps >= self.config.steps or self.stopped or reached

    def emit(self, event: str, *arguments: Any) -> None:
        for listener in self.listeners[event]:
            listener(self, *arguments)

    def save(self) -> None:
        if self.saved == self.steps:
            return
        if self.evaluation.pending and self.evaluation.pending["steps"] < self.steps:
            self.evaluation.collect(
                self
            )  # a resumed run can repeat only an evaluation of the weights that it starts from
        whole, self.whole, started = self.whole, False, time.perf_counter()
        state.name_unsaved(self)
        checkpoint.save(self.dir / CHECKPOINT, state.snapshot(self))
        self.saved = self.record.saved_steps = self.steps
        self.record.note(f"Step {self.steps:,}: saved in {time.perf_counter() - started:.2f} s")
        self.summarize("running")
        self.whole = whole

    def summarize(self, status: str, error: str | None = None) -> None:
        self.status = status
        self.record.summarize(status, self.steps, self.agent.updates, error)

    # For callbacks.

    @property
    def steps(self) -> int:
        return self.agent.clock.steps

    def log(self, tag: str, value: Any) -> None:
        """A number gives a point of a curve, and an array a histogram."""
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value, float)
        if array.ndim == 0:
            self.record.curves.scalars(self.steps, {tag: float(array)})
        else:
            self.record.curves.histogram(self.steps, tag, array)

    def stop(self) -> None:
        """Finish after this step, with a last evaluation and checkpoint."""
        self.stopped, self.saved = True, -1

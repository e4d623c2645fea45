"""The one training loop, for every algorithm: act, step, observe; evaluate, log and save when due."""

import math
import time
from collections.abc import Callable
from copy import deepcopy
from itertools import islice
from typing import Any

import torch

from rlrun.build import Parts
from rlrun.envs.batch import Envs
from rlrun.errors import NotFinite
from rlrun.evaluation import evaluate, film
from rlrun.evaluator import Evaluator
from rlrun.runs import checkpoint
from rlrun.runs.interrupts import Interrupts
from rlrun.runs.record import Record

SCHEDULE_EVERY = 100  # steps
TICK_SECONDS = 0.5
CLIP_FRAMES = 100


class Trainer:
    def __init__(
        self, config: dict[str, Any], parts: Parts, envs: Envs, record: Record, interrupts: Interrupts
    ) -> None:
        self.config, self.parts, self.record, self.interrupts = config, parts, record, interrupts
        self.agent, self.envs = parts.agent, envs
        # Forked before there is any experience, of which it would keep a copy.
        self.evaluator = Evaluator(self.agent, self.play) if parts.setup.evaluator else None
        self.pending: dict[str, Any] | None = None  # the policy that it is scoring
        self.agent.start()
        self.scheduled: dict[str, float] = {}
        self.logged = self.saved = -1

    def train(self) -> str | None:
        """Returns why it stopped short, if it did."""
        agent, envs, config, record = self.agent, self.envs, self.config, self.record
        deadline = record.launched + (config["time_limit"] or math.inf)
        chores = [
            (SCHEDULE_EVERY if agent.schedule else 0, self.follow_schedules),
            (config["log_every"], self.log),
            (config["eval"]["every"], self.evaluate),
            (config["eval"]["video_every"], self.film),
            (config["checkpoint"]["every"], self.save),
        ]
        chores = [(every, chore) for every, chore in chores if every]
        if (every := config["eval"]["every"]) and agent.steps // every > record.evaluated_steps() // every:
            self.evaluate()  # the checkpoint was written while this evaluation was under way

        while agent.steps < config["steps"] and not record.reached(config["stop_at_return"]):
            before = agent.steps
            until = min(config["steps"], *(before - before % every + every for every, _ in chores))
            pause = min(deadline, time.monotonic() + TICK_SECONDS)
            while agent.steps < until and not self.interrupts.due(agent.steps) and time.monotonic() < pause:
                timestep = envs.step(agent.act(envs.obs), agent.active)
                for episode in envs.finished:
                    # Each environment's step has a number of its own, so no two episodes share a point on the curve.
                    record.episode(agent.steps + sum(timestep.active[: episode.env + 1]), episode)
                    agent.begin_episode(episode.env)
                agent.steps += sum(timestep.active)
                agent.observe(timestep)
            record.tick()
            if self.evaluator and self.pending and self.evaluator.ready():
                self.collect()
            for every, chore in chores:
                if agent.steps // every > before // every:
                    chore()
            if agent.steps < config["steps"] and (self.interrupts.due(agent.steps) or time.monotonic() >= deadline):
                self.save()
                if not self.interrupts.hand_over():
                    return self.interrupts.signal.name if self.interrupts.signal else "the time limit"

        self.log()
        self.evaluate()
        self.save()
        return None

    def close(self) -> None:
        if self.evaluator:
            self.evaluator.close()

    def follow_schedules(self) -> None:
        self.scheduled = self.agent.follow_schedules(self.config["steps"])

    def log(self) -> None:
        if self.logged != self.agent.steps:
            self.logged = self.agent.steps
            self.record.progress(self.metrics() | {f"schedule/{name}": x for name, x in self.scheduled.items()})

    def evaluate(self) -> None:
        self.collect()
        if self.record.evaluations and self.record.evaluated_steps() == self.agent.steps:
            return
        self.check_weights()
        if self.evaluator and self.agent.steps < self.config["steps"]:
            self.pending = deepcopy(self.policy())
            self.evaluator.begin(self.pending["weights"])
        else:
            self.score(self.policy(), self.play)

    def play(self) -> list[float]:
        config, parts = self.config, self.parts
        return evaluate(self.agent, parts.spaces, parts.make_env, config["seed"], config["eval"]["episodes"])

    def collect(self) -> None:
        """Wait for the evaluation that is under way, if there is one."""
        policy, self.pending = self.pending, None
        if self.evaluator and policy:
            self.score(policy, self.evaluator.returns)

    def score(self, policy: dict[str, Any], get_returns: Callable[[], list[float]]) -> None:
        try:
            returns = get_returns()
        except Exception:
            self.save()  # the training itself is sound
            raise
        self.saved = -1
        self.record.evaluation(returns, policy)

    def film(self) -> None:
        try:
            env = self.parts.make_env(render=True)
            fps = env.metadata.get("render_fps") or 30
            every = math.ceil(fps / 20)
            frames = islice(film(self.agent, self.parts.spaces, env, self.config["seed"], every), CLIP_FRAMES)
            self.record.curves.clip(self.agent.steps, frames, every / fps)
        except Exception as error:  # no clip is worth a run
            self.record.say(f"No clip at step {self.agent.steps:,}: {error}")

    def metrics(self) -> dict[str, float]:
        values = {name: value.item() for name, value in self.agent.metrics.items()}
        for name, value in values.items():
            if not math.isfinite(value):
                raise NotFinite(f"{name} is {value}")
        return values

    def check_weights(self) -> None:
        self.metrics()
        for name, tensor in self.agent.state_dict().items():
            if not tensor.isfinite().all():
                raise NotFinite(f"{name} is not finite")

    def policy(self) -> dict[str, Any]:
        return {
            "config": self.config,
            "spaces": self.parts.spaces.description,
            "steps": self.agent.steps,
            "weights": dict(self.agent.state_dict()),
        }

    def save(self) -> None:
        if self.saved == self.agent.steps:
            return
        if self.pending and self.pending["steps"] < self.agent.steps:
            self.collect()  # a resumed run can repeat only an evaluation of the weights that it starts from
        self.check_weights()
        state = {"agent": self.agent.snapshot(), "envs": self.envs.snapshot(), "logged": self.logged}
        self.record.save({**self.policy(), "state": state, "torch_random": torch.get_rng_state()})
        self.saved = self.agent.steps

    def restore(self, saved: dict[str, Any]) -> list[int]:
        """Returns the environments whose episodes had to restart."""
        self.agent.load_state_dict(saved["weights"])
        torch.set_rng_state(saved["torch_random"])
        state = checkpoint.to_arrays(saved.pop("state"))  # popped, so that the buffer's chunks can be freed as they go
        self.agent.restore(state["agent"])
        self.logged = state["logged"]
        restarted = self.envs.restore(state["envs"])
        for env in restarted:
            self.agent.abandon_episode(env)
        return restarted

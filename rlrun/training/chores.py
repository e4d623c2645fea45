"""rlrun's own callbacks: schedules, logging, evaluating, filming and saving."""

import statistics
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from itertools import islice
from typing import TYPE_CHECKING, Any

from rlrun.envs.batch import Episode
from rlrun.errors import ConfigError, first_line
from rlrun.runs import checkpoint
from rlrun.runs.display import Status
from rlrun.runs.folder import BEST
from rlrun.system.console import figure
from rlrun.training import state
from rlrun.training.callback import Callback, overrides
from rlrun.training.evaluation import cut_notice, evaluate, filming, scores
from rlrun.training.evaluator import Evaluator

if TYPE_CHECKING:
    from rlrun.training.loop import Training

CLIP_FRAMES = 100


class Chore(Callback):
    def on_tick(self, run: "Training") -> None:
        """A few times a second."""


class Schedules(Chore):
    def __init__(self, run: "Training") -> None:
        self.every = 100 if run.agent.schedule else None

    def on_interval(self, run: "Training") -> None:
        run.agent.follow_schedules(run.config.steps)


class Logging(Chore):
    def __init__(self, run: "Training") -> None:
        self.every = run.config.log_every
        # Counted in ticks, not seconds, so that a long update or evaluation is never all that the speed rests on.
        self.ticks = deque[tuple[float, int]](maxlen=40)

    def on_start(self, run: "Training") -> None:
        self.last = time.perf_counter(), run.steps

    def on_episode(self, run: "Training", episode: Episode) -> None:
        run.record.recent.append(episode.total)
        values = {"train/return": episode.total, "train/length": episode.length, **episode.info}
        run.record.curves.scalars(episode.ended_at, values)
        if notice := cut_notice(episode):
            run.record.say_once(notice)

    def on_interval(self, run: "Training") -> None:
        if run.logged != run.steps:
            (then, before), self.last, run.logged = self.last, (time.perf_counter(), run.steps), run.steps
            values = {f"schedule/{name}": float(getattr(run.agent, name)) for name in run.agent.schedule}
            values["time/steps_per_second"] = (run.steps - before) / (self.last[0] - then)
            run.record.curves.scalars(run.steps, state.finite_metrics(run.agent) | values)
            run.record.curves.flush()

    on_finish = on_interval

    def on_tick(self, run: "Training") -> None:
        self.ticks.append((time.perf_counter(), run.steps))
        (start, first), (now, steps) = self.ticks[0], self.ticks[-1]
        recent = statistics.fmean(run.record.recent) if run.record.recent else None
        status = Status(steps, run.config.steps, (steps - first) / (now - start or 1), recent)
        run.record.listener.show(run.dir, status)


class Evaluation(Chore):
    def __init__(self, run: "Training", stack: ExitStack) -> None:
        config, parts = run.config, run.parts
        self.every = config.eval.every
        self.pending: dict[str, Any] | None = None  # the policy that the evaluator is scoring
        self.evaluator: Evaluator | None = None
        # A user's callback hears of an evaluation at the very step that it was made.
        if parts.setup.evaluator and not any(overrides(callback, "on_evaluation") for callback in parts.callbacks):
            with self._optional(run):
                self.evaluator = Evaluator(run.agent, parts.recipe, parts.found, config.seed, config.eval.episodes)
                stack.callback(self.evaluator.close)
        with suppress(ConfigError):  # best.pt may be newer than the checkpoint, so it carries its own score
            run.record.best = float(checkpoint.load(run.dir / BEST)["eval_return"])

    def on_start(self, run: "Training") -> None:
        # One may have been under way at the checkpoint. A new run has one due before its first step.
        run.called["Evaluation"] = max(0 if run.steps else -1, run.record.evaluated_steps())

    def on_interval(self, run: "Training") -> None:
        self.collect(run)
        if self.evaluator:
            with self._optional(run):
                self.evaluator.wait_until_ready()
        if self.evaluator and run.steps < run.config.steps:
            self.pending = deepcopy(state.policy(run))
            self.evaluator.begin(self.pending)
        else:
            self.on_finish(run)

    def on_finish(self, run: "Training") -> None:
        self.collect(run)
        if run.record.evaluated_steps() != run.steps:
            policy, parts = state.policy(run), run.parts
            with borrowed(run):
                episodes = evaluate(run.agent, parts.recipe, parts.found, run.config.seed, run.config.eval.episodes)
            self._score(run, policy, episodes)

    def on_tick(self, run: "Training") -> None:
        if self.evaluator and self.pending and self.evaluator.done():
            self.collect(run)

    def collect(self, run: "Training") -> None:
        """Wait for the evaluation that is under way, if there is one."""
        policy, self.pending = self.pending, None
        if self.evaluator and policy:
            self._score(run, policy, self.evaluator.episodes())

    def _score(self, run: "Training", policy: dict[str, Any], episodes: list[Episode]) -> None:
        record, steps, values = run.record, policy["steps"], scores(episodes)
        record.scores, mean = values, values["eval/return"]
        record.evaluations.append([steps, mean])
        record.curves.scalars(steps, values)
        record.curves.flush()
        record.note(f"Step {steps:,}: evaluation return {figure(mean)}")
        for notice in filter(None, map(cut_notice, episodes)):
            record.say_once(notice)
        trained = steps or run.finished()  # otherwise it is only the start of the curve
        if trained and (record.best is None or mean >= record.best):
            record.best = mean
            checkpoint.save(run.dir / BEST, policy | {"eval_return": mean})
        run.saved = -1
        run.summarize("running")
        if trained:
            run.emit("on_evaluation", [episode.total for episode in episodes])

    @contextmanager
    def _optional(self, run: "Training") -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.evaluator = None
            run.record.note(f"Evaluating in the main process: {first_line(error)}")


class Filming(Chore):
    def __init__(self, run: "Training") -> None:
        self.every = run.config.eval.video_every

    def on_interval(self, run: "Training") -> None:
        with borrowed(run):
            try:
                with filming(run.agent, run.parts.recipe, run.parts.found, run.config.seed, 20) as (frames, fps):
                    run.record.curves.clip(run.steps, islice(frames, CLIP_FRAMES), 1 / fps)
            except Exception as error:  # no clip is worth a run
                run.record.say(f"No clip at step {run.steps:,}: {error}")


class Saving(Chore):
    def __init__(self, run: "Training") -> None:
        self.every = run.config.checkpoint.every

    def on_interval(self, run: "Training") -> None:
        if run.steps < run.config.steps:
            run.save()

    def on_finish(self, run: "Training") -> None:
        run.save()


@contextmanager
def borrowed(run: "Training") -> Iterator[None]:
    """If there is only one instance of the environment, it afterwards returns to its training episode."""
    before = None if run.parts.recipe.independent else run.envs.snapshot()
    yield
    if before and not run.finished():
        run.parts.found.rewound_instance()
        state.restore_envs(run, before)

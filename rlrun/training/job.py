"""Carries out jobs in this process, one alone or several as a stack, and sees each to a true status."""

import logging
import math
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

import torch

from rlrun.engine.hardware import on_device, torch_settings
from rlrun.engine.steps import Engine, StackFailed
from rlrun.errors import Error, Interrupted, NotFinite, describe
from rlrun.runs.display import Listener
from rlrun.runs.folder import CHECKPOINT, remembering_user_folder, resume_command, shown
from rlrun.system.console import figure, forgiving_output, quoted
from rlrun.system.interrupts import GRACE_SECONDS, Hung, Interrupts
from rlrun.system.seeds import globals_kept, globals_lent, number, seed_anew
from rlrun.training import state
from rlrun.training.loop import Training
from rlrun.training.opening import Job, open_job
from rlrun.training.tracking import Tracking


def run_alone(job: Job, listener: Listener) -> None:
    """Raises whatever kept the job from finishing."""
    (error,) = run_jobs([job], listener)
    if error:
        with suppress(OSError):
            job.folder.rmdir()  # only if it is empty, as after bad input
        raise error


def run_jobs(
    jobs: Sequence[Job], listener: Listener, ended: Callable[[Job, BaseException | None], None] = lambda *_: None
) -> list[BaseException | None]:
    """Returns what stopped each job, or None where it finished. Several jobs must be fit to stack."""
    errors: list[BaseException | None] = [None] * len(jobs)
    opened: dict[int, tuple[Training, Any]] = {}

    @contextmanager
    def contained(i: int) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit, Hung) as error:  # one member's failure must not reach the others
            errors[i] = _plainly(error)
            ended(jobs[i], errors[i])

    def carry_out(i: int) -> None:
        with contained(i):
            _train(*opened[i])
            ended(jobs[i], None)

    with ExitStack() as stack:
        interrupts = stack.enter_context(Interrupts())
        stack.enter_context(_own_settings())
        interrupts.deadline = time.perf_counter() + (jobs[0].config and jobs[0].config.time_limit or math.inf)
        interrupts.watch(lambda: lambda place: print(_plainly(Hung(place)), file=sys.stderr, flush=True))
        for i, job in enumerate(jobs):
            with contained(i):
                opened[i] = open_job(job, listener, interrupts, stack)
        if not opened:
            return errors
        runs = [run for run, _ in opened.values()]
        parts, first = runs[0].parts, runs[0]
        if len(runs) > 1 and not (parts.setup.compile and parts.recipe.independent):
            raise StackFailed(parts.found.why_alone or "they are not compiled")
        stack.enter_context(torch_settings(parts.setup.torch_threads, parts.setup.onednn))
        stack.enter_context(on_device(parts.setup.device))
        interrupts.deadline = first.record.launched + (first.config.time_limit or math.inf)
        interrupts.rescuer = partial(_rescuer, runs)
        eager = set[str]().union(*(run.eager for run in runs))
        for run in runs:
            run.record.facts["stacked"], run.eager = len(runs), eager
        if tracked := [run for run in runs if run.tracked]:
            stack.enter_context(closing(Tracking(tracked)))
        agents = [run.agent for run in runs]
        engine = Engine(agents, first.record.say, eager, parts.open_to_change) if parts.setup.compile else None
        if engine:
            stack.callback(engine.close)
        if engine and engine.stacked:
            # Users' code may draw from the global generators, of which each member then has its own.
            engine.run_together(
                [partial(carry_out, i) for i in opened], globals_lent if parts.open_to_change else nullcontext
            )
        else:
            carry_out(*opened)
    return errors


def _train(run: Training, saved: dict[str, Any] | None) -> None:
    record = run.record
    run.summarize("running")
    try:
        seed_anew(number(run.config.seed, "globals"))
        run.starting = True
        run.emit("on_start")
        if saved:
            state.resume_episodes(run, saved)
        else:
            run.envs.reset()
        run.whole, run.starting = True, False
        reason = run.train()
    except StackFailed:
        raise
    except BaseException as error:
        record.note(traceback.format_exc())
        raise _after_failure(run, error) from error.__cause__
    else:
        run.summarize("interrupted" if reason else "finished")
    finally:
        run.whole = run.starting = False
        if run.status != "running":
            run.emit("on_end")
    if reason:
        raise Interrupted(
            f"Stopped by {reason} and saved at step {run.steps:,}. To continue: {resume_command(run.dir)}"
        )
    score = f"return {figure(record.evaluations[-1][1])} over {run.config.eval.episodes} episodes"
    if "eval/success" in record.scores:
        score += f", success {record.scores['eval/success']:.0%}"
    if record.hints:
        score += ". It may not be learning: see the hints above"
    record.say(f"Finished {run.steps:,} steps in {record.seconds():,.0f} s: {score}", routine=True)
    record.say(f"Curves: tensorboard --logdir {quoted(shown(run.dir))}", routine=True)


def _after_failure(run: Training, error: BaseException) -> BaseException:
    """Saves what is sound, writes the status, and returns what to raise."""
    requeued, saved = run.interrupts.handed_over, False
    if run.whole and run.steps and not isinstance(error, KeyboardInterrupt | NotFinite):
        with suppress(Exception):
            if not isinstance(error, Hung):
                run.evaluation.collect(run)
        run.evaluation.pending = None
        with suppress(Exception):
            run.save()
            saved = True
    how = f"saved at step {run.steps:,}" if saved else "not saved since its last checkpoint"
    resume = f"To continue: {resume_command(run.dir)}"
    if isinstance(error, Hung):
        error = Interrupted(f"{_plainly(error)} The run is {how}. {resume}", hung=True)
    elif isinstance(error, NotFinite):
        kept = " The last good checkpoint is kept." if (run.dir / CHECKPOINT).exists() else ""
        error.args = (f"Stopped after step {run.steps}: {error}.{kept}",)
    elif isinstance(error, SystemExit) and not requeued:  # it must not pass for success
        error = Error(f"The run's code called sys.exit({error.code}) at step {run.steps}.")
    stopped = requeued or isinstance(error, KeyboardInterrupt | Interrupted)
    error = _plainly(error)
    if saved and not stopped:
        error.add_note(f"The run is {how}. {resume}")
    with suppress(Error):
        run.summarize("interrupted" if stopped else "failed", describe(error) if isinstance(error, Exception) else None)
    return error


def _plainly(error: BaseException) -> BaseException:
    if isinstance(error, Hung):
        return Interrupted(f"Still in {error}, {GRACE_SECONDS} s after it was asked to stop.", hung=True)
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
        return Error("Out of memory. Lower algo.buffer_size, algo.batch_size, algo.n_envs or the networks' widths.")
    return error


def _rescuer(runs: list[Training]) -> Callable[[str], None] | None:
    """For the watchdog. Members of a stack that wait at a tensor step are not whole, so at most one run is."""

    def rescue(place: str) -> None:
        print(_after_failure(waiting[0], Hung(place)), file=sys.stderr, flush=True)

    return rescue if (waiting := [run for run in runs if run.whole or run.starting]) else None


@contextmanager
def _own_settings() -> Iterator[None]:
    """Change the process's settings for the time of a run only, since it may be a user's notebook."""
    logging.captureWarnings(True)
    torch.set_flush_denormal(True)  # Adam's moments of idle units decay to denormals, which some CPUs are slow on
    try:
        with globals_kept(), forgiving_output(), remembering_user_folder(), torch.enable_grad():
            yield
    finally:
        torch.set_flush_denormal(False)
        logging.captureWarnings(False)

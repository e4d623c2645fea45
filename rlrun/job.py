"""Carries out jobs in this process: one alone, or several as a stack."""

import logging
import random
import shlex
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlrun.build import build, resumed_config
from rlrun.engine.machine import Setup, torch_settings
from rlrun.engine.steps import Engine, StackFailed
from rlrun.envs.batch import Envs
from rlrun.envs.make import EnvFunction
from rlrun.errors import ConfigError, Error, Interrupted, NotFinite, describe
from rlrun.loop import Trainer
from rlrun.runs import checkpoint
from rlrun.runs.display import Listener
from rlrun.runs.folder import (
    CHECKPOINT,
    CONFIG,
    SUMMARY,
    holds_run,
    locked,
    read_config,
    read_json,
    resume_command,
    write_yaml,
)
from rlrun.runs.interrupts import Interrupts
from rlrun.runs.record import Record
from rlrun.seeds import stream


@dataclass
class Job:
    """A new run if it has a `config`; otherwise the run in `folder`, continued with `overrides`."""

    folder: Path
    config: dict[str, Any] | None = None
    overrides: list[str] = field(default_factory=list)
    env_function: EnvFunction | None = None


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

    @contextmanager
    def contained(i: int) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:  # one member's failure must not reach the others
            errors[i] = error
            ended(jobs[i], error)

    def carry_out(i: int) -> None:
        with contained(i):
            _train(trainers[i])
            ended(jobs[i], None)

    with ExitStack() as stack:
        interrupts = stack.enter_context(Interrupts())
        stack.enter_context(_own_globals())
        trainers: dict[int, Trainer] = {}
        for i, job in enumerate(jobs):
            with contained(i):
                trainers[i] = _open(job, listener, interrupts, stack)
        if not trainers:
            return errors
        members = list(trainers.values())
        setup = members[0].parts.setup
        stack.enter_context(torch_settings(setup.threads - setup.helpers, setup.onednn))
        stack.enter_context(_on_device(setup))
        for member in members:
            member.record.stacked = len(members)
        engine = _engine(members) if setup.compile else None
        if engine and engine.stacked:
            engine.run_together([partial(carry_out, i) for i in trainers])
        else:
            for i in trainers:
                carry_out(i)
    return errors


def _open(job: Job, listener: Listener, interrupts: Interrupts, stack: ExitStack) -> Trainer:
    folder, config, saved = job.folder, job.config, None
    changes: dict[str, Any] = {}
    if config is None:
        if not holds_run(folder):
            raise ConfigError(f"{folder} holds no run.")
        stack.enter_context(locked(folder))
        saved = checkpoint.load(folder / CHECKPOINT) if (folder / CHECKPOINT).exists() else None
        if not saved and (folder / SUMMARY).exists() and read_json(folder / SUMMARY).get("checkpoint_steps"):
            raise ConfigError(f"{folder} has lost its {CHECKPOINT}. Starting again there would erase its curves.")
        config, changes = resumed_config(folder, saved["config"] if saved else read_config(folder), job.overrides)
        if saved and config["steps"] < saved["steps"] and "steps" in changes:
            raise ConfigError(f"steps={config['steps']}: the run has already made {saved['steps']:,} steps.")
    _seed_globals(config["seed"])
    parts = build(config, job.env_function)
    if saved and parts.spaces.description != saved["spaces"]:
        raise ConfigError(f"The spaces of {config['env']['id']} are no longer those that this run trained on.")
    envs = stack.enter_context(closing(Envs([parts.make_env() for _ in range(parts.agent.n_envs)], parts.spaces)))
    envs.reset(stream(config["seed"], "environments").spawn(parts.agent.n_envs))
    if job.config:
        stack.enter_context(locked(folder))
        if holds_run(folder):
            raise ConfigError(f"{folder} already holds a run. Choose another folder, or: {resume_command(folder)}")
        write_yaml((folder / CONFIG).with_name("overrides.yaml"), job.overrides)
    write_yaml(folder / CONFIG, config)

    record = stack.enter_context(closing(Record(folder, config, parts, listener, saved["record"] if saved else {})))
    parts.setup.apply(parts.agent)
    trainer = stack.enter_context(closing(Trainer(config, parts, envs, record, interrupts)))
    restarted = trainer.restore(saved) if saved else []
    envs.share(parts.setup.helpers)
    _introduce(trainer)
    if changes:
        record.changes.append({"step": parts.agent.steps, **changes})
        record.say("Changed: " + ", ".join(f"{key}={value}" for key, value in changes.items()))
    if restarted:
        record.say("The environment did not replay its episode exactly, so that episode restarts.")
    return trainer


def _introduce(trainer: Trainer) -> None:
    config, parts, record = trainer.config, trainer.parts, trainer.record
    setup, done = parts.setup, parts.agent.steps
    say = partial(record.say, routine=True)
    length = f"from step {done:,} to {config['steps']:,}" if done else f"{config['steps']:,} steps"
    episodes = f"episodes of at most {parts.episode_limit:,}"
    say(f"{config['algo']['name']} on {config['env']['id']}, seed {config['seed']}, {length}, {episodes}")
    if config["preset"]:
        say(f"Preset {config['preset']} (tuned=false leaves it out)")
    how = "compiled" if setup.compile else f"eager, as {setup.why_eager}" if setup.why_eager else "eager"
    say(f"Device {setup.device}, precision {setup.precision}, threads {setup.threads}, {how}")
    every = {name: config[name]["every"] for name in ("eval", "checkpoint")}
    when = {name: f"every {steps:,} steps" if steps else "at the end" for name, steps in every.items()}
    say(f"Evaluating {when['eval']}, saving {when['checkpoint']}, in {record.folder}")


def _engine(members: list[Trainer]) -> Engine:
    first = members[0]

    def announce(name: str) -> None:
        first.record.say(f"Compiling {name}; later runs will reuse it")

    def give_up(name: str, error: Exception) -> None:
        if first.interrupts.signal:
            raise error  # Ctrl-C also reaches the compiler
        reason = f"{name} could not be compiled ({describe(error).splitlines()[0][:200]})"
        if len(members) > 1:
            raise StackFailed(reason) from error
        if first.config["compile"] is True:
            raise Error(f"{reason}. Use compile=false.") from error
        first.record.note(traceback.format_exc())
        first.record.say(f"{reason}, so it runs eagerly")

    return Engine([member.agent for member in members], announce, give_up)


def _train(trainer: Trainer) -> None:
    record, folder = trainer.record, trainer.record.folder
    record.begin()
    try:
        reason = trainer.train()
    except BaseException as error:
        record.note(traceback.format_exc())
        if isinstance(error, KeyboardInterrupt) or trainer.interrupts.signal:
            record.summarize("interrupted")
            if isinstance(error, KeyboardInterrupt):
                raise
            raise Interrupted(f"Stopped. To continue from the last checkpoint: {resume_command(folder)}") from error
        if isinstance(error, NotFinite):
            kept = " The last good checkpoint is kept." if (folder / CHECKPOINT).exists() else ""
            error.args = (f"Stopped after step {trainer.agent.steps}: {error}.{kept}",)
        requeued = trainer.interrupts.handed_over
        if isinstance(error, SystemExit) and not requeued:  # it must not pass for success
            error = Error(f"The run's code called sys.exit({error.code}) at step {trainer.agent.steps}.")
        record.summarize("interrupted" if requeued else "failed", describe(error))
        raise error
    record.summarize("interrupted" if reason else "finished")
    if reason:
        raise Interrupted(
            f"Stopped by {reason} and saved at step {trainer.agent.steps:,}. To continue: {resume_command(folder)}"
        )
    score, episodes = record.evaluations[-1][1], trainer.config["eval"]["episodes"]
    took = f"{trainer.agent.steps:,} steps in {record.seconds():,.0f} s"
    record.say(f"Finished {took}: return {score:,.1f} over {episodes} episodes", routine=True)
    record.say(f"Curves: tensorboard --logdir {shlex.quote(str(folder))}", routine=True)


def _seed_globals(seed: int) -> None:
    """rlrun draws from none of these, but a user's environment or algorithm may."""
    number = int(stream(seed, "globals").generate_state(1)[0])
    random.seed(number)
    np.random.seed(number)
    torch.default_generator.manual_seed(number)


@contextmanager
def _own_globals() -> Iterator[None]:
    """Change the process's settings for the time of a run only, since it may be a user's notebook."""
    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    logging.captureWarnings(True)
    torch.set_flush_denormal(True)  # Adam's moments of idle units decay to denormals, which some CPUs are slow on
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        logging.captureWarnings(False)
        random.setstate(states[0])
        np.random.set_state(states[1])
        torch.set_rng_state(states[2])


def _on_device(setup: Setup) -> Any:
    return torch.cuda.device(setup.device) if setup.device.startswith("cuda") else ExitStack()

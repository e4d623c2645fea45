"""Gets a job ready to train: a new run in an empty folder, or a stored one from its checkpoint."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from rlrun.agents.state import require_fit
from rlrun.config.keys import experiment_settings, flatten, key_of
from rlrun.config.schema import Config, check
from rlrun.envs.batch import Envs
from rlrun.envs.goals import Judge
from rlrun.envs.make import EnvFunction
from rlrun.envs.spaces import Spaces
from rlrun.errors import ConfigError
from rlrun.experience.hindsight import Hindsight
from rlrun.runs import checkpoint
from rlrun.runs.display import Listener
from rlrun.runs.folder import (
    CHECKPOINT,
    CONFIG,
    OVERRIDES,
    SUMMARY,
    holds_run,
    locked,
    read_config,
    read_json,
    resume_command,
    shown,
    write_yaml,
)
from rlrun.runs.origin import Origin, is_own
from rlrun.runs.provenance import provenance
from rlrun.runs.record import Record
from rlrun.system.interrupts import Interrupts
from rlrun.system.seeds import stream
from rlrun.training import init_from, state
from rlrun.training.build import Parts, build
from rlrun.training.callback import Callback
from rlrun.training.loop import Training
from rlrun.training.resuming import edited, resumed_config


@dataclass
class Job:
    """A new run if it has a `config`; otherwise the run in `folder`, continued with `overrides`."""

    folder: Path
    config: Config | None = None
    overrides: list[str] = field(default_factory=list)
    env_function: EnvFunction | None = None
    callbacks: Sequence[Callback] = ()
    origin: Origin | None = None

    def __post_init__(self) -> None:
        self.folder = self.folder.absolute()


def open_job(
    job: Job, listener: Listener, interrupts: Interrupts, stack: ExitStack
) -> tuple[Training, dict[str, Any] | None]:
    """Also returns what `state.resume_episodes` needs, if it resumes."""
    folder = job.folder
    saved = None if job.config else _stored(folder, stack)
    origin = job.origin or (Origin() if job.config else Origin.read(folder))
    stack.enter_context(origin.applied(folder))
    parts, changes = origin.attempt(stack, partial(_build, job, saved))
    if parts.found.only_instance:
        stack.callback(parts.found.only_instance.close)
    config, agent = parts.config, parts.agent
    if saved:
        _check_against(saved, parts, changes)
    elif config.init_from:
        parts.notes.append(init_from.take_over(agent, config, parts.found.spaces))
    seeds = stream(config.seed, "environments").spawn(agent.n_envs)
    envs = Envs(parts.recipe, parts.found, seeds, parts.setup.shares, parts.found.rewound_instance())
    stack.callback(envs.close)
    if job.config:
        stack.enter_context(locked(folder))
        if holds_run(folder):
            raise ConfigError(
                f"{shown(folder)} already holds a run. Choose another folder, or: {resume_command(folder)}"
            )
        write_yaml(folder / OVERRIDES, job.overrides)
        origin.write(folder)
    write_yaml(folder / CONFIG, config.plain())

    facts = _facts(parts) | provenance(folder, origin, parts.found.classes[-1])
    record = stack.enter_context(closing(Record(folder, listener, saved["record"] if saved else {}, facts)))
    parts.setup.apply(agent)
    run = Training(parts, envs, record, interrupts, stack)
    if isinstance(replay := vars(agent).get("replay"), Hindsight):
        replay.judge = Judge(envs.simulators[0].env, parts.found.spaces, parts.found.judges_batches)
    rest = state.restore(run, saved) if saved else None
    _introduce(run)
    # Somebody else's run is sent nowhere unless this user asks.
    run.tracked = bool(config.tracker) and bool(job.origin or "tracker" in map(key_of, job.overrides) or is_own(folder))
    if config.tracker and not run.tracked:
        record.say(
            f"Not tracked, as it was started elsewhere. To track it: {resume_command(folder)} tracker={config.tracker}"
        )
    if saved and changes:
        _take_changes(run, changes, flatten(saved["config"]))
    return run, rest


def _stored(folder: Path, stack: ExitStack) -> dict[str, Any] | None:
    if not holds_run(folder):
        raise ConfigError(f"{shown(folder)} holds no run.")
    stack.enter_context(locked(folder))
    if (folder / CHECKPOINT).exists():
        return checkpoint.load(folder / CHECKPOINT)
    if (folder / SUMMARY).exists() and read_json(folder / SUMMARY).get("checkpoint_steps"):
        raise ConfigError(f"{shown(folder)} has lost its {CHECKPOINT}. Starting again there would erase its curves.")
    return None


def _build(job: Job, saved: dict[str, Any] | None) -> tuple[Parts, dict[str, Any]]:
    if job.config:
        return build(init_from.with_its_shapes(job.config, job.overrides), job.env_function, job.callbacks), {}
    stored = check(saved["config"] if saved else read_config(job.folder))
    config, changes = resumed_config(job.folder, stored, job.overrides, saved["steps"] if saved else 0)
    return build(config, job.env_function, job.callbacks, begun=bool(saved)), changes if saved else {}


def _check_against(saved: dict[str, Any], parts: Parts, changes: dict[str, Any]) -> None:
    if files := edited(saved.get("code", {}), parts.code):
        changes["code"] = ", ".join(files)
    since = f" Since it was saved, the code in {changes['code']} has changed." if files else ""
    if parts.found.spaces.description | {"anchored": saved["spaces"]["anchored"]} != saved["spaces"]:
        misfit = Spaces(saved["spaces"]).misfit(parts.found.spaces) or "their bounds or types differ"
        raise ConfigError(
            f"The spaces of {parts.config.env.id} are no longer those that this run trained on: {misfit}.{since}"
        )
    parts.found.spaces = Spaces(saved["spaces"])
    try:
        require_fit(parts.agent, saved["weights"])
    except ConfigError as error:
        raise ConfigError(f"{error}{since}") from None


def _take_changes(run: Training, changes: dict[str, Any], before: dict[str, Any]) -> None:
    record, agent = run.record, run.agent
    record.changes.append({"step": run.steps, **changes})
    record.earlier.append({"step": run.steps, **{key: before.get(key, "other") for key in changes}})
    for name in agent.numeric:  # a stored value gives way to a new one, and to the end of its schedule
        if f"algo.{name}" in changes or (name not in agent.schedule and f"algo.schedule.{name}.to" in changes):
            setattr(agent, name, agent.settings[name])
    if any(key.startswith("algo.") for key in changes):
        agent.follow_schedules(run.config.steps)
    run.stopped &= "steps" not in changes
    if any(key == "steps" or key.startswith("algo.") for key in changes):
        record.hints.clear()  # they were about the run as it was
    if {"eval.episodes", "code"} & changes.keys() and record.evaluated_steps() == run.steps and run.finished():
        record.evaluations.pop()
        record.curves.forget(run.steps, "eval/")
    said = [f"the code in {x}" if key == "code" else f"{key}={x}" for key, x in changes.items()]
    record.say(f"Changed: {', '.join(said)}")


def _facts(parts: Parts) -> dict[str, Any]:
    config, setup = parts.config, parts.setup
    return {
        "name": config.name,
        "tags": config.tags,
        "algo": config.algo.name,
        "env": config.env.id,
        "seed": config.seed,
        "device": setup.device,
        "precision": setup.precision,
        "compile": setup.compile,
        "threads": setup.threads,
        "stacked": 1,
        "masked": bool(parts.found.spaces.observations.mask),
        "preset": config.preset and config.preset.partition(":")[0],
        "chosen": sorted(parts.chosen),
        "code": parts.code,
        "settings": experiment_settings(config.plain()),
    }


def _introduce(run: Training) -> None:
    config, parts, setup = run.config, run.parts, run.parts.setup
    say = partial(run.record.say, routine=True)
    length = f"from step {run.steps:,} to {config.steps:,}" if run.steps else f"{config.steps:,} steps"
    limit = parts.found.episode_limit
    episodes = f"episodes of at most {limit:,}" if limit else "episodes of at most 10,000, or 100,000 if they need it"
    say(f"{config.algo.name} on {config.env.id}, seed {config.seed}, {length}, {episodes}")
    if config.preset:
        say(f"Preset {config.preset} (tuned=false leaves it out)")
    how = "compiled" if setup.compile else f"eager, as {setup.why_eager}" if setup.why_eager else "eager"
    away = sum(len(worker.rows) for worker in run.envs.workers)
    where = f", {away} of {run.envs.num_envs} environments in other processes" * bool(away)
    say(f"Device {setup.device}, precision {setup.precision}, threads {setup.threads}{where}, {how}")
    when = [f"every {x.every:,} steps" if x.every else "at the end" for x in (config.eval, config.checkpoint)]
    say(f"Evaluating {when[0]}, saving {when[1]}, in {shown(run.dir)}")
    if run.envs.why_no_workers:
        say(f"The environments stay in this process. In another: {run.envs.why_no_workers}")
    for note in parts.notes:
        run.record.say(note)
    state.name_unsaved(run)

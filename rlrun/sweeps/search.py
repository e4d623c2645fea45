"""Searches hyperparameters with Optuna, and confirms the winner on seeds that played no part in choosing it."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from rlrun.config.rules import apply_rule, whole
from rlrun.errors import ConfigError, Error, missing_extra
from rlrun.reports.intervals import interval
from rlrun.runs.folder import SWEEP, read_config, read_json, shown, write_yaml
from rlrun.runs.origin import seal
from rlrun.sweeps.launch import MAX_JOBS, Batches, spellings
from rlrun.sweeps.sweep import Planned, Sweep, naming
from rlrun.system.console import figure, quoted

try:
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
except ImportError:
    raise missing_extra("Searching", "search") from None


class Search:
    """sweep.json lists the trials, and their runs hold the scores, so there is no database to keep."""

    def __init__(
        self, context: HydraContext, task: TaskFunction, master: DictConfig, arguments: list[str], trusted: bool = True
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.batches, self.first_seed = (
            Batches(context, task, master, trusted),
            apply_rule("seed", whole(0), master.seed),
        )
        self.trials, self.seeds, self.confirm_seeds, self.batch = (
            apply_rule(f"hydra.sweeper.{name}", whole(least, MAX_JOBS), master.hydra.sweeper[name])
            for name, least in [("trials", 1), ("seeds", 1), ("confirm_seeds", 2), ("batch", 1)]
        )
        overrides = self.batches.parse(arguments)
        self.space = {o.get_key_element(): _distribution(o) for o in overrides if o.is_sweep_override()}
        self.fixed = [str(o.input_line) for o in overrides if not o.is_sweep_override() and o.key_or_group != "seed"]
        if not self.space or "seed" in self.space:
            raise ConfigError("A search needs keys to search, other than seed, as in 'algo.tau=interval(0.001,0.1)'.")
        self.command = {
            "overrides": [text for text in master.hydra.overrides.hydra if not text.startswith("hydra.mode=")]
            + arguments,
            "config_name": master.hydra.job.config_name,
            "config_dirs": context.config_loader.config_dirs,  # type: ignore[attr-defined]
        }

    def run(self) -> None:
        manifest = self.batches.folder / SWEEP
        again = manifest.exists() and read_json(manifest).get("search", {}).get("arguments") == self.identity()
        with self.batches.open(continuing=again) as sweep:
            self.check_space(sweep)
            state = sweep.manifest.setdefault("search", {"arguments": self.identity(), "trials": []})
            state["command"], state["seal"] = self.command, seal(self.command) * self.batches.trusted
            trials, scores = state["trials"], list[float | None]()
            while len(scores) < max(self.trials, len(trials)):
                done = len(scores)
                if done == len(trials):
                    trials += self.propose(trials, scores, min(self.batch, self.trials - done))
                settings = [self.overrides(trial) for trial in trials[done : done + self.batch]]
                seeds = range(self.first_seed, self.first_seed + self.seeds)
                for jobs in self.evaluate(sweep, settings, seeds, done * self.seeds):
                    returns = [sweep.score(job.folder) for job in jobs]
                    scores.append(None if None in returns else statistics.fmean(returns))  # type: ignore[arg-type]
            ranked = sorted((score, -i) for i, score in enumerate(scores) if score is not None)
            if not ranked:
                sweep.conclude()
                raise Error("No trial finished.")
            verdict = self.confirm(
                sweep, self.overrides(trials[-ranked[-1][1]]), ranked[-1][0], len(trials) * self.seeds
            )
            try:
                sweep.conclude()
            finally:
                sweep.display.say(verdict)

    def identity(self) -> list[str]:
        """What must stay the same for a search to be continued."""
        return [repr(self.space), *self.fixed, f"{self.seeds} seeds from {self.first_seed}"]

    def overrides(self, trial: dict[str, Any]) -> list[str]:
        return [f"{key}={value}" for key, value in trial.items()]

    def check_space(self, sweep: Sweep) -> None:
        """Refuse a space whose ends or choices are not valid now, not some hours in."""
        for key, values in self.space.items():
            for value in values.choices if isinstance(values, CategoricalDistribution) else (values.low, values.high):  # type: ignore[attr-defined]
                (job,) = self.batches.compose([[*self.fixed, f"{key}={value}"]], 0)
                with naming(job.overrides):
                    sweep.planner.settle(job.config, job.overrides, None)

    def propose(self, trials: list[dict[str, Any]], scores: list[float | None], count: int) -> list[dict[str, Any]]:
        sampler = optuna.samplers.TPESampler(seed=(self.first_seed + len(trials)) % 2**32, n_startup_trials=8)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        # A failed trial counts as the worst, so that the search leaves the settings that diverge.
        worst = min((score for score in scores if score is not None), default=0.0) - 1
        for params, score in zip(trials, scores, strict=True):
            value = worst if score is None else score
            study.add_trial(optuna.trial.create_trial(params=params, distributions=self.space, value=value))
        return [study.ask(self.space).params for _ in range(count)]

    def evaluate(
        self, sweep: Sweep, settings: list[list[str]], seeds: Sequence[int], first: int
    ) -> list[list[Planned]]:
        """Run each setting on each seed. Jobs that have finished before are not run again."""
        batch = [[*self.fixed, *setting, f"seed={seed}"] for setting in settings for seed in seeds]
        jobs = self.batches.compose(batch, first)
        self.batches.run(sweep, jobs, first)
        sweep.raise_if_stopped()
        return [jobs[i : i + len(seeds)] for i in range(0, len(jobs), len(seeds))]

    def confirm(self, sweep: Sweep, winner: list[str], score: float, first: int) -> str:
        seeds = range(self.first_seed + self.seeds, self.first_seed + self.seeds + self.confirm_seeds)
        best, start = self.evaluate(sweep, [winner, []], seeds, first)
        config = read_config(best[0].folder) | {
            "seed": self.first_seed,
            "tuned": False,
            "preset": None,
            "threads": "auto",
        }
        own = ["config", {"override algo": None}, {"override env": None}, "_self_"]
        write_yaml(sweep.folder / "best.yaml", {"defaults": own, **config})

        pairs = [(sweep.score(a.folder), sweep.score(b.folder)) for a, b in zip(best, start, strict=True)]
        result = sweep.manifest["search"]["result"] = {"winner": winner, "score": score, "fresh": pairs}
        lines = [f"Winner: {' '.join(winner)}", f"It scored {figure(score)} in the search, which flatters it."]
        if any(None in pair for pair in pairs):
            lines.append("It could not be confirmed: some runs on the fresh seeds failed.")
        else:
            won, base = np.array(pairs).T
            low, high = interval(won - base).tolist()
            result |= {"gain": (won - base).mean(), "interval": [low, high], "confirmed": bool(low > 0)}
            lines.append(
                f"On {len(seeds)} fresh seeds: {figure(won.mean())}, against {figure(base.mean())} for the "
                f"starting config (difference {figure(low)} to {figure(high)}, 95%): "
                f"{'a gain' if low > 0 else 'no gain shown'}."
            )
        sweep.save()
        return "\n".join([*lines, f"To run it: rlrun --config-dir {quoted(shown(sweep.folder))} --config-name best"])


def _distribution(override: Override) -> BaseDistribution:
    sweep = override.value()
    if not isinstance(sweep, IntervalSweep):
        return CategoricalDistribution([text.partition("=")[2] for text in spellings(override)])
    try:
        return FloatDistribution(sweep.start, sweep.end, log="log" in sweep.tags)  # type: ignore[arg-type]
    except ValueError as error:
        raise ConfigError(f"{override.input_line}: {error}") from None

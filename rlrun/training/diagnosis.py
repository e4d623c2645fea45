"""Logs an agent's diagnostics, and says why a run does not learn."""

import math
import statistics
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rlrun.agents import OffPolicy
from rlrun.envs.batch import Episode
from rlrun.system.console import figure
from rlrun.training.chores import Chore

if TYPE_CHECKING:
    from rlrun.training.loop import Training

POINTS = 100  # on the curve of a long run
PATIENCE = 0.2  # the share of a run in which it need not have learned anything yet


class Diagnosis(Chore):
    def __init__(self, run: "Training") -> None:
        self.every = max(run.config.log_every, run.config.steps // POINTS)

    def on_start(self, run: "Training") -> None:
        if not run.steps:
            run.agent.diagnose()

    def on_episode(self, run: "Training", episode: Episode) -> None:
        if len(run.record.first) < 10:
            run.record.first.append(episode.total)

    def on_interval(self, run: "Training") -> None:
        run.agent.diagnose()
        new, run.agent.diagnostics = run.agent.diagnostics, {}
        run.record.diagnostics |= new
        run.record.curves.scalars(run.steps, new)

    def on_finish(self, run: "Training") -> None:
        if run.called.get("Diagnosis") != run.steps:
            run.called["Diagnosis"] = run.steps
            self.on_interval(run)

    def on_evaluation(self, run: "Training", returns: list[float]) -> None:
        if run.finished():
            self.on_finish(run)
            if is_learning(run):
                run.record.hints.clear()  # it was only slow to start
        if run.finished() or run.steps >= PATIENCE * run.config.steps:
            for name, text in hints(run):
                if name not in run.record.hints:
                    run.record.hints[name] = text
                    run.record.say(f"Hint: {text}")


def hints(run: "Training") -> Iterator[tuple[str, str]]:
    """A good policy may well be extreme or certain, so a symptom counts only in a run that is not learning."""
    agent, settings = run.agent, run.config.algo.settings
    values = agent.metric_values() | run.record.diagnostics | run.record.scores

    if not agent.updates:
        if run.finished():
            lower = [
                f"algo.{key}={settings[key]}"
                for key in ("warmup_steps", "rollout_steps", "episodes")
                if key in settings
            ]
            yield "updates", f"the run made no update. Raise steps{''.join(f', or lower {x}' for x in lower)}."
        return
    learning, saturation = is_learning(run), values.get("train/saturation", 0)
    untouched = run.config.preset and not run.parts.chosen
    if saturation > 0.9 and (not learning or (values["train/action_std"] < 0.01 and not untouched)):
        fix = _remedies(settings, "algo.pre_tanh_penalty", "algo.actor_lr algo.max_kl")
        yield "saturation", f"{saturation:.0%} of the actions are saturated at their bounds.{fix}"
    if learning:
        return
    # A fiftieth of the most that choices can have, and that of a Gaussian whose deviation is 1% of the range.
    least = 0.02 * sum(map(math.log, agent.actions.choices)) + agent.actions.continuous * -2.5
    if (entropy := values.get("train/entropy", math.inf)) < least:
        fix = _remedies(settings, "algo.entropy_bonus algo.target_entropy", "algo.actor_lr algo.max_kl")
        yield "entropy", f"the entropy has collapsed to {figure(entropy)}, so the policy no longer explores.{fix}"
    if "eval/q" in values and isinstance(agent, OffPolicy):
        q, earned = values["eval/q"], values["eval/discounted_return"]
        if abs(q - earned) > 3 * (scale := _value_scale(agent)) or abs(q) > 10 * scale:
            fix = _remedies(settings, "", "algo.critic_lr algo.tau algo.expectile")
            fix += " algo.layer_norm=true also helps." * (not settings.get("layer_norm"))
            yield "critic", f"the critic has run away: it expects {figure(q)}, and {figure(earned)} is earned.{fix}"
    size = values.get("train/largest_feature", 1)
    if not agent.normalizer and (size > 50 or 0 < size < 0.005):
        yield (
            "observations",
            f"the observations are badly scaled, with features of size {figure(size)}. Set algo.normalize_obs=true.",
        )


def is_learning(run: "Training") -> bool:
    """Whether it has gained more than chance would give, and has not lost most of that again."""
    record = run.record
    if record.evaluations[0][0] == 0:
        start, now = record.evaluations[0][1], record.evaluations[-1][1]
        chance = max(2 * record.scores["eval/return_std"] / run.config.eval.episodes**0.5, 0.1 * abs(start))
        if now - start > max(chance, (max(score for _, score in record.evaluations) - start) / 3):
            return True
    if len(record.first) < 2:
        return False
    chance = 3 * ((statistics.pvariance(record.first) + statistics.pvariance(record.recent)) / len(record.first)) ** 0.5
    return statistics.fmean(record.recent) - statistics.fmean(record.first) > chance


def _remedies(settings: dict[str, object], higher: str, lower: str) -> str:
    """Of those keys that the algorithm has."""
    own = [[key for key in keys.split() if key.removeprefix("algo.") in settings] for keys in (higher, lower)]
    words = ", or ".join(
        f"{verb} {' or '.join(keys)}" for verb, keys in zip(("raise", "lower"), own, strict=True) if keys
    )
    return f" {words.capitalize()}." if words else ""


def _value_scale(agent: OffPolicy) -> float:
    """About how large a true value can be, by the rewards so far."""
    rewards = abs(agent.replay.rewards())
    horizon = 1 / max(1e-4, 1 - float(agent.gamma))
    bonus = agent.settings.get("alpha", 0) * agent.actions.size * ("target_entropy" in agent.settings)
    return max(
        1.0,
        float(rewards.max(initial=0)),
        (float(rewards.sum()) / max(1, len(rewards)) / agent.n_step + bonus) * horizon,
    )

"""Everything that a run writes about itself while it trains."""

import logging
import platform
import statistics
import time
from collections import deque
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rlrun.build import Parts
from rlrun.config.keys import experiment_settings
from rlrun.envs.batch import Episode
from rlrun.errors import ConfigError
from rlrun.runs import checkpoint
from rlrun.runs.curves import Curves
from rlrun.runs.display import Listener, Status
from rlrun.runs.folder import BEST, CHECKPOINT, SUMMARY, write_json

LOG = "rlrun.log"


class Record:
    def __init__(
        self, folder: Path, config: dict[str, Any], parts: Parts, listener: Listener, earlier: dict[str, Any]
    ) -> None:
        """`earlier` is what `save` stored under "record", or empty."""
        self.folder, self.config, self.parts, self.listener = folder, config, parts, listener
        self.launched = time.monotonic()
        self.seconds_before: float = earlier.get("seconds", 0.0)
        self.evaluations: list[list[float]] = earlier.get("evaluations", [])  # [step, mean return]
        self.changes: list[dict[str, Any]] = earlier.get("changes", [])
        self.recent = deque[float](earlier.get("recent", []), maxlen=10)
        self.best = self._best_on_disk()
        self.stacked = 1
        self.last_logged = self.launched, 0
        self.saved_steps: int = earlier.get("steps", 0)
        self.ticks = deque[tuple[float, int]]()
        self.curves = Curves(folder, earlier.get("events", {}))
        self.curves.hparams(experiment_settings(config))
        self.handler = logging.FileHandler(folder / LOG, encoding="utf-8")
        self.handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        logging.getLogger().addHandler(self.handler)  # for the libraries' warnings

    def close(self) -> None:
        logging.getLogger().removeHandler(self.handler)
        self.handler.close()
        self.curves.close()

    def note(self, text: str) -> None:
        self.handler.handle(logging.makeLogRecord({"name": "rlrun", "levelname": "INFO", "msg": text}))

    def say(self, text: str, routine: bool = False) -> None:
        self.note(text)
        self.listener.say(text, routine)

    def episode(self, step: int, episode: Episode) -> None:
        self.recent.append(episode.total)
        self.curves.episode(step, episode)

    def tick(self) -> None:
        """Refresh the progress display, a few times a second at most."""
        if self.ticks and time.monotonic() - self.ticks[-1][0] < 0.25:
            return
        self.ticks.append((time.monotonic(), self.parts.agent.steps))
        while len(self.ticks) > 2 and self.ticks[-1][0] - self.ticks[0][0] > 5:
            self.ticks.popleft()  # so that the speed soon forgets a pause, such as compiling
        (start, first), (now, steps) = self.ticks[0], self.ticks[-1]
        recent = statistics.fmean(self.recent) if self.recent else None
        self.listener.show(
            self.folder, Status(steps, self.config["steps"], (steps - first) / (now - start or 1), recent)
        )

    def progress(self, values: dict[str, float]) -> None:
        (then, before), steps = self.last_logged, self.parts.agent.steps
        self.last_logged = time.monotonic(), steps
        self.curves.scalars(steps, values | {"time/steps_per_second": (steps - before) / (self.last_logged[0] - then)})
        self.curves.flush()

    def evaluation(self, returns: list[float], policy: dict[str, Any]) -> None:
        steps, mean = policy["steps"], statistics.fmean(returns)
        self.evaluations.append([steps, mean])
        self.curves.scalars(steps, {"eval/return": mean, "eval/return_std": statistics.pstdev(returns)})
        self.curves.flush()
        self.note(f"Step {steps:,}: evaluation return {mean:,.1f}")
        if self.best is None or mean >= self.best:
            self.best = mean
            checkpoint.save(self.folder / BEST, policy | {"eval_return": mean})
        self.summarize("running")

    def evaluated_steps(self) -> int:
        return int(self.evaluations[-1][0]) if self.evaluations else 0

    def reached(self, target: float | None) -> bool:
        return target is not None and bool(self.evaluations) and self.evaluations[-1][1] >= target

    def save(self, content: dict[str, Any]) -> None:
        own = {"seconds": self.seconds(), "evaluations": self.evaluations, "changes": self.changes}
        own |= {"steps": content["steps"], "recent": list(self.recent), "events": self.curves.sizes()}
        started = time.monotonic()
        checkpoint.save(self.folder / CHECKPOINT, content | {"record": own})
        self.saved_steps = content["steps"]
        self.note(f"Step {self.saved_steps:,}: saved in {time.monotonic() - started:.2f} s")
        self.summarize("running")

    def begin(self) -> None:
        self.last_logged = time.monotonic(), self.parts.agent.steps
        self.summarize("running")
        self.tick()

    def seconds(self) -> float:
        return self.seconds_before + time.monotonic() - self.launched

    def summarize(self, status: str, error: str | None = None) -> None:
        config, setup, agent = self.config, self.parts.setup, self.parts.agent
        summary = {
            "status": status,
            "algo": config["algo"]["name"],
            "env": config["env"]["id"],
            "seed": config["seed"],
            "steps": agent.steps,
            "checkpoint_steps": self.saved_steps,
            "updates": agent.updates,
            "eval_return": self.evaluations[-1][1] if status == "finished" else None,
            "best_eval_return": self.best,
            "seconds": self.seconds(),
            "steps_per_second": agent.steps / self.seconds(),
            "device": setup.device,
            "precision": setup.precision,
            "compile": setup.compile,
            "threads": setup.threads,
            "stacked": self.stacked,
            "error": error,
            "changes": self.changes,
            "versions": _versions(),
            "settings": experiment_settings(config),
            "evaluations": self.evaluations,
        }
        write_json(self.folder / SUMMARY, summary)

    def _best_on_disk(self) -> float | None:
        """best.pt may be newer than the checkpoint, so it carries its own score."""
        try:
            return float(checkpoint.load(self.folder / BEST)["eval_return"])
        except ConfigError:
            return None


@cache
def _versions() -> dict[str, str]:
    libraries = "rlrun", "torch", "gymnasium", "mujoco", "numpy", "hydra-core"
    return {"python": platform.python_version()} | {name: version(name) for name in libraries}

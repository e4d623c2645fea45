"""What a run writes about itself: its log, its curves and its summary."""

import logging
import platform
import time
from collections import deque
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rlrun.errors import Error
from rlrun.runs.curves import Curves
from rlrun.runs.display import Listener
from rlrun.runs.folder import SUMMARY, write_json

LOG = "rlrun.log"


class Record:
    def __init__(self, folder: Path, listener: Listener, earlier: dict[str, Any], facts: dict[str, Any]) -> None:
        """`earlier` is what `snapshot` gave, or empty. `facts` are those of the summary that do not change."""
        self.folder, self.listener, self.facts = folder, listener, facts
        self.launched = time.perf_counter()
        self.seconds_before: float = earlier.get("seconds", 0.0)
        self.evaluations: list[list[float]] = earlier.get("evaluations", [])  # [step, mean return]
        self.changes: list[dict[str, Any]] = earlier.get("changes", [])
        self.earlier: list[dict[str, Any]] = earlier.get("earlier", [])  # for each change, the values that it replaced
        self.recent = deque[float](earlier.get("recent", []), maxlen=10)
        self.first: list[float] = earlier.get("first", [])  # returns of training episodes, like `recent`
        self.scores: dict[str, float] = earlier.get("scores", {})  # of the latest evaluation, by tag
        self.diagnostics: dict[str, float] = earlier.get("diagnostics", {})  # the latest of each
        self.hints: dict[str, str] = earlier.get("hints", {})
        self.best: float | None = None
        self.saved_steps: int = earlier.get("steps", 0)
        self.said = set[str]()
        self.curves = Curves(folder, earlier.get("events", {}))
        self.curves.hparams(facts["settings"])
        self.handler = _Handler(folder / LOG, encoding="utf-8")
        self.handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        logging.getLogger().addHandler(self.handler)  # for the libraries' warnings

    def close(self) -> None:
        logging.getLogger().removeHandler(self.handler)
        for opened in self.handler, self.curves:
            with suppress(OSError, Error):  # a full disk has been reported
                opened.close()

    def note(self, text: str) -> None:
        self.handler.handle(logging.makeLogRecord({"name": "rlrun", "levelname": "INFO", "msg": text}))

    def say(self, text: str, routine: bool = False) -> None:
        self.note(text)
        self.listener.say(text, routine)

    def say_once(self, text: str) -> None:
        if text not in self.said:
            self.said.add(text)
            self.say(text)

    def evaluated_steps(self) -> int:
        return int(self.evaluations[-1][0]) if self.evaluations else -1

    def seconds(self) -> float:
        return self.seconds_before + time.perf_counter() - self.launched

    def snapshot(self, steps: int) -> dict[str, Any]:
        names = "evaluations", "changes", "earlier", "first", "scores", "diagnostics", "hints"
        own = {name: getattr(self, name) for name in names} | {"seconds": self.seconds()}
        return own | {"steps": steps, "recent": list(self.recent), "events": self.curves.sizes()}

    def summarize(self, status: str, steps: int, updates: int, error: str | None = None) -> None:
        progress = {
            "status": status,
            "steps": steps,
            "checkpoint_steps": self.saved_steps,
            "updates": updates,
            "eval_return": self.evaluations[-1][1] if status == "finished" else None,
            "eval_success": self.scores.get("eval/success") if status == "finished" else None,
            "best_eval_return": self.best,
            "seconds": self.seconds(),
            "steps_per_second": steps / self.seconds(),
            "error": error,
            "hints": list(self.hints.values()),
            "changes": self.changes,
            "earlier": self.earlier,
        }
        summary = progress | self.facts | {"versions": versions(), "evaluations": self.evaluations}
        write_json(self.folder / SUMMARY, summary, in_place_if_full=status != "running")


class _Handler(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A log that cannot be written is not worth a traceback."""


@cache
def versions() -> dict[str, str]:
    libraries = "rlrun", "torch", "gymnasium", "mujoco", "numpy", "hydra-core"
    return {"python": platform.python_version()} | {name: version(name) for name in libraries}

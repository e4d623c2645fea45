"""Weights & Biases."""

import io
import os
from itertools import groupby
from typing import Any

from rlrun.trackers.tracker import About, Point


class Run:
    def __init__(self, about: About) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        self.wandb = wandb
        self.run = wandb.init(
            project=os.environ.get("WANDB_PROJECT", "rlrun"),
            dir=about.folder,
            id=about.id or os.urandom(8).hex(),
            name=about.title,
            group=about.sweep,
            tags=about.tags,
            config=about.config,
            allow_val_change=True,
            resume="allow",
            reinit="create_new",
            # Those would describe this process, and not the run.
            settings=wandb.Settings(console="off", x_disable_stats=True, x_disable_meta=True, save_code=False),
        )
        # An evaluation arrives after later steps of training, and W&B's own step cannot go back.
        self.run.define_metric("*", step_metric="steps")
        self.id, self.place = self.run.id, f"offline, in {about.folder / 'wandb'}" if self.run.offline else self.run.url

    def log(self, points: list[Point]) -> None:
        for step, together in groupby(points, lambda point: point.step):
            self.run.log({point.tag: point.value for point in together} | {"steps": step})

    def video(self, tag: str, step: int, gif: bytes) -> None:
        self.run.log({tag: self.wandb.Video(io.BytesIO(gif), format="gif"), "steps": step})

    def finish(self, summary: dict[str, Any]) -> None:
        self.run.summary.update(summary)
        self.run.finish(exit_code={"finished": 0, "failed": 1}.get(summary["status"], 255))

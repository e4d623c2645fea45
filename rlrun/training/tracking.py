"""Has another process send runs to their tracker. It only reads their folders, so whatever befalls it costs no run."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rlrun.errors import Error, first_line
from rlrun.runs.folder import resume_command
from rlrun.runs.origin import Origin
from rlrun.system.processes import Child, context
from rlrun.trackers.follow import follow
from rlrun.training.chores import Chore

if TYPE_CHECKING:
    from rlrun.training.loop import Training

PATIENCE, HURRIED = 120, 8  # seconds to wait for the last uploads; and after a request to stop


class Tracking(Chore):
    """One for all the runs of a stack."""

    def __init__(self, runs: list["Training"]) -> None:
        self.runs, self.name = {run.dir: run for run in runs}, runs[0].config.tracker
        self.open, self.child = set(self.runs), None
        try:
            for run in runs:
                run.summarize("running")
                run.chores.append(self)
            home = Origin.read(runs[0].dir, strict=False).folder
            # Not forked: a notebook may have a tracker's run of its own going.
            self.child = Child(follow, self.name, list(self.runs), home, how=context(may_fork=False))
        except Exception as error:
            self._give_up(list(self.open), first_line(error))

    def on_tick(self, run: "Training") -> None:
        self._listen(0)

    def close(self) -> None:
        if not self.child:
            return
        for run in self.runs.values():
            with suppress(Error):  # a full disk has been reported
                run.record.curves.flush()
        self.child.send("finish")
        started, interrupts = time.monotonic(), next(iter(self.runs.values())).interrupts
        try:
            while self.open and time.monotonic() - started < (HURRIED if interrupts.signal else PATIENCE):
                self._listen(0.2)
            self._give_up(list(self.open), "it did not finish in time")
        finally:
            self.child.close(patience=0 if interrupts.signal else 2)

    def _listen(self, seconds: float) -> None:
        try:
            while self.child and self.open and self.child.pipe.poll(seconds):
                kind, folder, text = self.child.receive()
                if kind == "failed":
                    self._give_up([folder], text)
                elif kind == "started":
                    self.runs[folder].record.say(f"Tracked by {self.name}: {text}", routine=True)
                else:
                    self.open.discard(folder)
        except Exception as error:
            self._give_up(list(self.open), first_line(error))

    def _give_up(self, folders: list[Path], why: str) -> None:
        for folder in folders:
            self.open.discard(folder)
            catch_up = f"The run is not affected. To send the rest later: {resume_command(folder)}"
            self.runs[folder].record.say(f"Tracking by {self.name} failed: {why.rstrip('.')}. {catch_up}")

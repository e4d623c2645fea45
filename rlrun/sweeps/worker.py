"""A sweep's worker process: runs one job or one stack, and tells the parent how it goes."""

import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from rlrun.engine.steps import StackFailed
from rlrun.errors import Interrupted, describe
from rlrun.job import Job, run_jobs
from rlrun.runs.display import Status

SAVING_SECONDS = 120


class Messenger:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def send(self, *message: object) -> None:
        with suppress(OSError):  # the parent is gone, and this process will follow once it has saved
            self.connection.send(message)

    def say(self, text: str, routine: bool = False) -> None:
        if not routine:
            self.send("say", text)

    def show(self, folder: Path, status: Status) -> None:
        self.send("show", folder, status)

    def ended(self, job: Job, error: BaseException | None) -> None:
        self.send("stopped" if isinstance(error, Interrupted) else "ended", job.folder, error and describe(error))


def work(folders: list[Path], overrides: list[str], connection: Connection) -> None:
    os.setsid()  # Ctrl-C then reaches only the parent, which passes it on once
    threading.Thread(target=_follow_parent, daemon=True).start()
    messenger = Messenger(connection)
    try:
        run_jobs([Job(folder, overrides=overrides) for folder in folders], messenger, messenger.ended)
    except StackFailed as error:
        messenger.say(f"A stack could not go on: {error}")


def _follow_parent() -> None:
    """Leave no orphan, even if the parent is killed."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(SAVING_SECONDS)
    os.killpg(0, signal.SIGKILL)

"""A sweep's worker process: runs one job or one stack, and tells the parent how it goes."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from rlrun.config.hydra.app import origin_of, run_in_sweep
from rlrun.engine.steps import StackFailed
from rlrun.errors import Interrupted, describe
from rlrun.runs.display import Status
from rlrun.runs.folder import SUMMARY, read_json, remembering_user_folder
from rlrun.sweeps.luggage import Luggage
from rlrun.training.job import run_jobs
from rlrun.training.opening import Job


class Messenger:
    def __init__(self, pipe: Any) -> None:
        self.pipe = pipe

    def send(self, *message: object) -> None:
        with suppress(OSError):  # the parent is gone, and this process will follow once it has saved
            self.pipe.send(message)

    def say(self, text: str, routine: bool = False) -> None:
        if not routine:
            self.send("say", text)

    def show(self, folder: Path, status: Status) -> None:
        self.send("show", folder, status)

    def ended(self, job: Job, error: BaseException | None) -> None:
        if isinstance(error, Interrupted) and error.hung:
            self.say(str(error))
        self.send("stopped" if isinstance(error, Interrupted) else "ended", job.folder, error and describe(error))


def work(pipe: Any, luggage: Luggage, folders: list[Path], gpu: int | None, composed: Any) -> None:
    luggage.unpack()
    messenger = Messenger(pipe)

    def task(_: Any) -> float:
        (error,) = run_jobs([Job(folders[0], origin=origin_of(composed.hydra))], messenger, messenger.ended)
        if error:
            raise error
        return float(read_json(folders[0] / SUMMARY)["eval_return"])

    if gpu is not None:
        torch.cuda.set_device(gpu)
    try:
        with remembering_user_folder():
            if composed:
                run_in_sweep(composed, task)
            else:
                run_jobs([Job(folder) for folder in folders], messenger, messenger.ended)
    except StackFailed as error:
        messenger.say(f"A stack could not go on: {error}")

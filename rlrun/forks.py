"""A forked process that works for a run, and lives exactly as long as the run needs it."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from typing import Any


class Fork:
    """Calls `serve` in a new process, with the other end of `pipe`."""

    def __init__(self, serve: Callable[[Any], None]) -> None:
        context = multiprocessing.get_context("fork")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_live, args=(serve, theirs), daemon=True)
        self.process.start()
        theirs.close()

    def close(self) -> None:
        self.process.kill()
        self.process.join()


def _live(serve: Callable[[Any], None], pipe: Any) -> None:
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGUSR2:
        signal.signal(number, signal.SIG_IGN)  # the run needs this process until it has saved
    threading.Thread(target=_follow_parent, daemon=True).start()
    serve(pipe)


def _follow_parent() -> None:
    """This process shares the run's lock, so it must not outlive a run that is killed."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(0)

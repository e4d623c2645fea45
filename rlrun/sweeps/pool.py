"""Runs tasks in worker processes, as many at once as the cores and memory allow."""

import math
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from rlrun import resources
from rlrun.runs.display import Display
from rlrun.runs.interrupts import Interrupts

PROCESS_BYTES = 700e6  # beside its runs' experience


@dataclass
class Task:
    folders: list[Path]  # several make a stack
    threads: int
    memory_each: int

    @property
    def memory(self) -> float:
        return PROCESS_BYTES + self.memory_each * len(self.folders)


@dataclass
class Worker:
    task: Task
    process: Any
    unfinished: set[Path]


def warm_up() -> None:
    """Start the server that workers are forked from. It imports torch once, so a worker starts in milliseconds."""
    multiprocessing.set_forkserver_preload(["rlrun.sweeps.worker"])
    multiprocessing.forkserver.ensure_running()


class Pool:
    def __init__(self, cores: int, display: Display, ended: Callable[[Path, str | None], None]) -> None:
        self.cores, self.display, self.ended = cores, display, ended
        self.memory, self.started = 0.9 * resources.memory(), time.monotonic()
        self.workers: dict[Connection, Worker] = {}
        self.stopping = False

    def run(self, tasks: list[Task], overrides: list[str], interrupts: Interrupts, time_limit: float | None) -> None:
        self.queue = deque(tasks)
        total = sum(len(task.folders) for task in tasks)
        try:
            while self.workers or (self.queue and not self.stopping):
                if not self.stopping and (
                    interrupts.signal or time.monotonic() - self.started > (time_limit or math.inf)
                ):
                    self.stopping = True
                    self.display.say("Stopping: the running jobs are saving")
                    self._signal(os.kill, signal.SIGTERM)
                while self.queue and not self.stopping and self._fits(self.queue[0]):
                    self._start(self.queue.popleft(), overrides)
                for connection in wait(list(self.workers), timeout=0.2):
                    self._receive(connection)  # type: ignore[arg-type]
                left = sum(len(t.folders) for t in self.queue) + sum(len(w.unfinished) for w in self.workers.values())
                self.display.bar(Path("jobs"), total - left, total, f"{total - left} of {total} ended")
        finally:
            self._signal(os.killpg, signal.SIGKILL)  # any that are left, after a second Ctrl-C or an error here
            self.display.remove(Path("jobs"))

    def _fits(self, task: Task) -> bool:
        tasks = [task, *(worker.task for worker in self.workers.values())]
        room = sum(t.threads for t in tasks) <= self.cores and sum(t.memory for t in tasks) <= self.memory
        return room or not self.workers

    def _start(self, task: Task, overrides: list[str]) -> None:
        from rlrun.sweeps.worker import work

        context = multiprocessing.get_context("forkserver")
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=work, args=(task.folders, overrides, theirs))
        process.start()
        theirs.close()
        self.workers[ours] = Worker(task, process, set(task.folders))

    def _receive(self, connection: Connection) -> None:
        worker = self.workers[connection]
        try:
            kind, *content = connection.recv()
        except (EOFError, OSError):
            connection.close()
            self._bury(self.workers.pop(connection))
            return
        if kind == "say":
            self.display.say(*content)
        elif kind == "show":
            self.display.show(*content)
        else:
            folder, error = content
            worker.unfinished.remove(folder)
            self.display.remove(folder)
            if kind == "ended":
                self.ended(folder, error)

    def _bury(self, worker: Worker) -> None:
        worker.process.join()
        code = worker.process.exitcode
        with suppress(OSError):
            os.killpg(worker.process.pid, signal.SIGKILL)  # whatever it started
        worker.process.close()
        for folder in sorted(worker.unfinished):
            self.display.remove(folder)
            if self.stopping:
                continue
            if len(worker.task.folders) > 1:  # there is no telling which member was the cause
                self.display.say(f"{folder.name} goes on alone, as its stack ended early")
                self.queue.append(Task([folder], worker.task.threads, worker.task.memory_each))
            else:
                self.ended(
                    folder, f"killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
                )

    def _signal(self, send: Callable[[int, int], None], number: int) -> None:
        for worker in self.workers.values():
            with suppress(OSError):
                send(worker.process.pid, number)

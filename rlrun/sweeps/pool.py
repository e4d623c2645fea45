"""Runs tasks in worker processes, as many at once as the cores and memory allow."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from rlrun.runs.display import Display
from rlrun.system import resources
from rlrun.system.interrupts import Interrupts
from rlrun.system.processes import Child, Died, context

PROCESS_BYTES = 700e6  # beside its runs' experience


@dataclass
class Task:
    folders: list[Path]  # several make a stack
    threads: int
    memory_each: int
    gpu_each: float = 0  # bytes, for a run that may take any GPU
    composed: Any = None  # Hydra's config, for a job that needs Hydra to start it

    @property
    def memory(self) -> float:
        return PROCESS_BYTES + self.memory_each * len(self.folders)

    @property
    def gpu_memory(self) -> float:
        return self.gpu_each and PROCESS_BYTES + self.gpu_each * len(self.folders)


@dataclass
class Worker:
    task: Task
    child: Child
    gpu: int | None
    unfinished: set[Path]


def warm_up() -> None:
    """Start the server that workers are forked from. It imports torch once, so a worker starts in milliseconds."""
    if (how := context(server=True)).get_start_method() == "forkserver":
        from multiprocessing import forkserver

        how.set_forkserver_preload(["rlrun.sweeps.worker"])
        forkserver.ensure_running()


class Pool:
    def __init__(self, cores: int, display: Display, ended: Callable[[Path, str | None], None]) -> None:
        self.cores, self.display, self.ended = cores, display, ended
        self.memory, self.started = 0.9 * resources.memory(), time.perf_counter()
        self.gpus: list[int] = []  # the memory of each
        self.workers: dict[Any, Worker] = {}
        self.stopping = False
        self.luggage: Any = None

    def run(self, tasks: list[Task], interrupts: Interrupts, time_limit: float | None) -> None:
        self.queue = deque(tasks)
        total = sum(len(task.folders) for task in tasks)
        try:
            while self.workers or (self.queue and not self.stopping):
                late = time.perf_counter() - self.started > (time_limit or math.inf)
                if not self.stopping and (interrupts.signal or late):
                    self.stopping = True
                    self.display.say("Stopping: the running jobs are saving")
                    for worker in self.workers.values():
                        worker.child.ask_to_stop()
                while self.queue and not self.stopping and self.fits(self.queue[0]):
                    self._start(self.queue.popleft())
                for pipe in wait(list(self.workers), timeout=0.2):
                    self._receive(self.workers[pipe])
                left = sum(len(t.folders) for t in self.queue) + sum(len(w.unfinished) for w in self.workers.values())
                self.display.bar(Path("jobs"), total - left, total, f"{total - left} of {total} ended")
        finally:
            while self.workers:  # after a second Ctrl-C, or an error here
                self.workers.popitem()[1].child.close()
            self.display.remove(Path("jobs"))

    def fits(self, task: Task) -> bool:
        tasks = [task, *(worker.task for worker in self.workers.values())]
        room = sum(t.threads for t in tasks) <= self.cores and sum(t.memory for t in tasks) <= self.memory
        return (room and (not task.gpu_each or task.gpu_memory <= self.freest_gpu()[1])) or not self.workers

    def freest_gpu(self) -> tuple[int, float]:
        """Its number, and the memory that it has left."""
        used = Counter[int | None]()
        for worker in self.workers.values():
            used[worker.gpu] += int(worker.task.gpu_memory)
        return max(((i, 0.9 * size - used[i]) for i, size in enumerate(self.gpus)), key=lambda pair: pair[1])

    def _start(self, task: Task) -> None:
        from rlrun.sweeps.worker import work

        gpu = self.freest_gpu()[0] if task.gpu_each else None
        child = Child(work, self.luggage, task.folders, gpu, task.composed, how=context(server=True), saves=True)
        self.workers[child.pipe] = Worker(task, child, gpu, set(task.folders))

    def _receive(self, worker: Worker) -> None:
        try:
            kind, *content = worker.child.receive()
        except Died as death:
            self._bury(self.workers.pop(worker.child.pipe), str(death))
            return
        if kind == "say":
            self.display.say(*content)
        elif kind == "show":
            self.display.show(*content)
        else:
            folder, error = content
            worker.unfinished.discard(folder)
            self.display.remove(folder)
            if kind == "ended":
                self.ended(folder, error)

    def _bury(self, worker: Worker, fate: str) -> None:
        worker.child.close()
        for folder in sorted(worker.unfinished):
            self.display.remove(folder)
            if self.stopping:
                continue
            if len(worker.task.folders) > 1:  # there is no telling which member was the cause
                self.display.say(f"{folder.name} goes on alone, as its stack ended early")
                self.queue.append(replace(worker.task, folders=[folder]))
            else:
                self.ended(folder, fate)

"""The one kind of child process: for environments, evaluation, compiling and the jobs of a sweep.

A child runs one function, talks through a pipe, and never outlives its parent for long. It is forked where that is
safe, and spawned elsewhere, with its arguments pickled by value.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any

import cloudpickle
import psutil

from rlrun.errors import Error, describe
from rlrun.system.console import forgiving_output
from rlrun.system.interrupts import STOPPING

SAVING_SECONDS = 120


class Died(Error):
    """A child ended without an answer."""


class RemoteTraceback(Exception):
    """The cause of an error that a child raised."""

    def __init__(self, frames: list[traceback.FrameSummary]) -> None:
        super().__init__("\n" + "".join(traceback.format_list(frames)))
        self.frames = frames


def context(may_fork: bool = True, server: bool = False) -> Any:
    """With `server`, children are forked from a fresh process that has only imported what they need."""
    cuda = (torch := sys.modules.get("torch")) and torch.cuda.is_initialized()
    if sys.platform != "linux" or os.environ.get("RLRUN_START_METHOD") == "spawn":
        return multiprocessing.get_context("spawn")
    return multiprocessing.get_context("forkserver" if server else "fork" if may_fork and not cuda else "spawn")


class Child:
    """Calls `serve(pipe, *shared, *arguments)` in a new process. `shared` are semaphores and shared arrays.

    A child that `saves` is sent SIGTERM when the parent asks it to stop or dies. Any other is deaf to signals, since
    the run needs it until it has saved.
    """

    def __init__(
        self,
        serve: Callable[..., None],
        *arguments: Any,
        how: Any = None,
        shared: tuple[Any, ...] = (),
        saves: bool = False,
    ) -> None:
        how = how or context()
        forked = how.get_start_method() == "fork"
        work = (serve, arguments) if forked else cloudpickle.dumps((serve, arguments))
        self.pipe, theirs = how.Pipe()
        listening, self.orders = how.Pipe(duplex=False)
        self.process = how.Process(target=_live, args=(work, theirs, listening, shared, saves))
        with _free_to_start():
            self.process.start()
        theirs.close()
        listening.close()

    def send(self, message: Any) -> None:
        """If the child has died, `receive` says so."""
        with suppress(OSError):
            self.pipe.send_bytes(cloudpickle.dumps(message))

    def receive(self, timeout: float = float("inf")) -> Any:
        """The next message. What the child raised is raised here."""
        deadline = time.monotonic() + timeout
        try:
            while not self.pipe.poll(0.2):  # in slices, which signals can come between on Windows too
                if not self.process.is_alive() and not self.pipe.poll():
                    raise EOFError
                if time.monotonic() > deadline:
                    raise Died(f"gave no answer within {timeout:.0f} s")
            message = pickle.loads(self.pipe.recv_bytes())
        except (EOFError, OSError):
            raise Died(self.fate()) from None
        if isinstance(message, Failure):
            raise message.error from RemoteTraceback(message.frames)
        return message

    def fate(self) -> str:
        self.process.join(5)
        code = self.process.exitcode or 0
        return f"killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"

    def ask_to_stop(self) -> None:
        with suppress(OSError):
            self.orders.send("stop")

    def close(self, patience: float = 0) -> None:
        """Ends it and whatever it started."""
        self.process.join(patience)
        if self.process.is_alive():
            _kill_tree(self.process.pid)
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)  # its orphans, if it led a group
        self.process.join()
        self.pipe.close()
        self.orders.close()


class Failure:
    """An error on its way to the parent."""

    def __init__(self, error: BaseException) -> None:
        self.frames = list(traceback.extract_tb(error.__traceback__))
        try:
            self.error = pickle.loads(cloudpickle.dumps(error))
        except Exception:
            self.error = Error(describe(error))


def answer(pipe: Any, function: Callable[..., Any], *arguments: Any) -> None:
    """Send the parent what the call returns or raises."""
    try:
        message = cloudpickle.dumps(function(*arguments))
    except (Exception, SystemExit) as error:
        message = cloudpickle.dumps(Failure(error))
    pipe.send_bytes(message)


def call_apart(function: Callable[..., Any], *arguments: Any, how: Any = None) -> Any:
    """Call a function that may crash in a way that Python cannot catch."""
    child = Child(answer_quietly, function, *arguments, how=how)
    try:
        return child.receive()
    finally:
        child.close()


def answer_quietly(pipe: Any, *call: Any) -> None:
    import faulthandler

    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the parent reports a crash, in one line
    answer(pipe, *call)


@contextmanager
def _free_to_start() -> Iterator[None]:
    """Hides the user's script, which a spawned child would run again, and that this may be a Pool's worker, which is
    denied children only because it could orphan them."""
    main, process = sys.modules["__main__"], multiprocessing.current_process()
    daemon, process.daemon = process.daemon, False
    sys.modules["__main__"] = blank = ModuleType("__main__")
    blank.real = main  # type: ignore[attr-defined]
    try:
        yield
    finally:
        sys.modules["__main__"], process.daemon = main, daemon


def _live(work: Any, pipe: Any, orders: Any, shared: tuple[Any, ...], saves: bool) -> None:
    sys.modules["__main__"] = getattr(sys.modules["__main__"], "real", sys.modules["__main__"])
    gc.freeze()  # a collection would touch, and so copy, all the pages that it shares with its parent
    signal.set_wakeup_fd(-1)
    if saves and hasattr(os, "setsid"):
        os.setsid()  # the terminal's signals then reach only the parent, which passes them on once
    for number in () if saves else STOPPING:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_follow_parent, args=(orders, saves), daemon=True).start()
    try:
        serve, arguments = pickle.loads(work) if isinstance(work, bytes) else work
    except Exception as error:
        pipe.send(Failure(error))
        return
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # a progress bar's stand-ins belong to the parent
    with forgiving_output():
        if isinstance(work, bytes):
            serve(pipe, *shared, *arguments)
        else:  # in a new thread, since the pool of OpenMP threads that belongs to this one did not survive the fork
            ThreadPoolExecutor(1).submit(serve, pipe, *shared, *arguments).result()


def _follow_parent(orders: Any, saves: bool) -> None:
    """A child may share its run's lock, so it must not outlive a parent that is killed."""
    parent = psutil.Process(multiprocessing.parent_process().pid)  # type: ignore[union-attr]
    with suppress(OSError, psutil.Error):
        while not orders.poll(0.1) and parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            pass
    if saves:
        signal.raise_signal(signal.SIGTERM)
        time.sleep(SAVING_SECONDS)
    _kill_tree(os.getpid())


def _kill_tree(pid: int) -> None:
    with suppress(psutil.Error):
        top = psutil.Process(pid)
        for process in [*top.children(recursive=True), top]:
            with suppress(psutil.Error):
                process.kill()

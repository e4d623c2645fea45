"""Turns every signal that would end a run, and its time limit, into a request that the loop honours between two steps.

If the loop does not get there, because the user's code hangs, a watchdog breaks in.
"""

import _thread
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from types import FrameType
from typing import Any

from rlrun.system.imports import OURS, is_users

_NAMES = "SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGBREAK"
STOPPING = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
GRACE_SECONDS = 10


class Hung(BaseException):
    """Raised inside code that went on for too long after a stop was asked for. Says where."""


class Interrupts:
    def __init__(self) -> None:
        self.signal: signal.Signals | None = None
        self.deadline = float("inf")
        self.previous: dict[int, Any] = {}
        self.under_submitit = "SUBMITIT_EXECUTOR" in os.environ
        self.handed_over = False
        self.stop_at = 0
        # Gives a function that saves the run, while that waits for code which it can do without.
        self.rescuer: Callable[[], Callable[[str], None] | None] = lambda: None
        self.heard = self.breaking_in = False
        self.over = threading.Event()

    def __enter__(self) -> "Interrupts":
        self.undo = ExitStack()
        if threading.current_thread() is threading.main_thread():
            # A signal that is ignored, as by nohup, or that the calling program uses, would not end the run.
            wanted = signal.SIGINT, signal.SIGTERM, *([signal.SIGUSR2] if self.under_submitit else [])
            for number in STOPPING:
                if number in wanted or signal.getsignal(number) == signal.SIG_DFL:
                    self.previous[number] = signal.signal(number, self._handle)
                    self.undo.callback(signal.signal, number, self.previous[number])
            if sys.platform == "win32":
                self._delay_closing()
        return self

    def __exit__(self, *_: Any) -> None:
        self.over.set()
        self.undo.close()

    def reason(self) -> str | None:
        return self.signal.name if self.signal else "the time limit" if time.perf_counter() >= self.deadline else None

    def due(self, steps: int) -> bool:
        """Whether to stop now. One more step is taken, since others in a stack may have begun it: all stop level."""
        if not self.signal and time.perf_counter() < self.deadline:
            return False
        self.stop_at = self.stop_at or steps + 1
        return steps >= self.stop_at

    def hand_over(self) -> bool:
        """Once the run is saved, let submitit see its signal: it requeues the job and exits, or says to go on."""
        number = self.signal
        if not self.under_submitit or number in (None, signal.SIGINT) or not callable(self.previous[number]):
            return False
        self.signal, self.heard, self.stop_at, self.handed_over = None, False, 0, True
        self.previous[number](number, None)
        self.handed_over = False
        return True

    def watch(self, rescuer: Callable[[], Callable[[str], None] | None]) -> None:
        """Start the watchdog. It learns of signals through a socket, as handlers wait for the code that hangs."""
        import socket

        self.rescuer = rescuer
        if self.previous:
            hearing, telling = socket.socketpair()
            telling.setblocking(False)
            hearing.settimeout(0.25)
            (watchdog := threading.Thread(target=self._watch, args=(hearing,), daemon=True)).start()
            self.undo.callback(watchdog.join)  # or it could hold the runs, and their simulators, as Python exits
            self.undo.enter_context(telling)
            self.undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(telling.fileno()))

    def _watch(self, hearing: Any) -> None:
        main, waited = threading.main_thread().ident or 0, 0.0
        with hearing:
            while not self.over.is_set():
                with suppress(OSError):
                    self.heard |= any(number in self.previous for number in hearing.recv(64))
                rescue = self.rescuer()
                waited = waited + 0.25 if rescue and (self.heard or self.reason()) else 0
                if waited == GRACE_SECONDS:
                    self.breaking_in = True
                    if hasattr(signal, "pthread_kill"):
                        signal.pthread_kill(main, signal.SIGINT)
                    else:
                        _thread.interrupt_main()
                elif waited > GRACE_SECONDS and not self.breaking_in:
                    waited = 0  # it gave way, and another run of the stack has its turn
                elif rescue and waited == 1.5 * GRACE_SECONDS:  # it is stuck outside Python
                    try:
                        rescue(_place(sys._current_frames()[main]))
                    finally:
                        os._exit(3)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self.breaking_in:
            self.breaking_in = False
            if self.rescuer():
                raise Hung(_place(frame))
        elif number == self.signal == signal.SIGINT:
            raise KeyboardInterrupt  # the second Ctrl-C leaves at once
        elif not self.signal or number != signal.SIGTERM:
            self.signal = signal.Signals(number)

    def _delay_closing(self) -> None:
        """When its console is closed, Windows ends a process as soon as the handler returns."""
        import ctypes

        def handle(event: int) -> bool:
            if closing := event >= 2:  # also logging off and shutting down
                self.signal = signal.SIGTERM
                self.over.wait()
            return closing

        handler = ctypes.WINFUNCTYPE(ctypes.c_bool, ctypes.c_uint)(handle)  # type: ignore[attr-defined]
        register = ctypes.windll.kernel32.SetConsoleCtrlHandler  # type: ignore[attr-defined]
        register(handler, True)
        self.undo.callback(register, handler, False)


def _place(frame: FrameType | None) -> str:
    frames = traceback.extract_stack(frame)
    ours = max((i for i, f in enumerate(frames) if f.filename.startswith(OURS)), default=0)
    last = next((f for f in reversed(frames[ours:]) if is_users(f.filename)), frames[-1])
    return f"{last.name}() at {last.filename}:{last.lineno}"

"""Turns Ctrl-C and SIGTERM into a request that the loop honours between two steps."""

import os
import signal
import threading
from typing import Any


class Interrupts:
    def __init__(self) -> None:
        self.signal: signal.Signals | None = None
        self.previous: dict[int, Any] = {}
        self.under_submitit = "SUBMITIT_EXECUTOR" in os.environ
        self.handed_over = False
        self.stop_at = 0

    def __enter__(self) -> "Interrupts":
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM] + ([signal.SIGUSR2] if self.under_submitit else [])
            self.previous = {number: signal.signal(number, self._handle) for number in numbers}
        return self

    def __exit__(self, *_: Any) -> None:
        for number, handler in self.previous.items():
            signal.signal(number, handler)

    def _handle(self, number: int, _: Any) -> None:
        if number == self.signal == signal.SIGINT:
            raise KeyboardInterrupt  # the second Ctrl-C leaves at once
        if not self.signal or number != signal.SIGTERM:
            self.signal = signal.Signals(number)

    def due(self, steps: int) -> bool:
        """Whether to stop now. One more step is taken, since others in a stack may have begun it: all stop level."""
        if not self.signal:
            return False
        self.stop_at = self.stop_at or steps + 1
        return steps >= self.stop_at

    def hand_over(self) -> bool:
        """Once the run is saved, let submitit see its signal: it requeues the job and exits, or says to go on."""
        number = self.signal
        if not self.under_submitit or number in (None, signal.SIGINT) or not callable(self.previous[number]):
            return False
        self.signal, self.stop_at, self.handed_over = None, 0, True
        self.previous[number](number, None)
        self.handed_over = False
        return True

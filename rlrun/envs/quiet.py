"""Keeps simulators' chatter off the console."""

import ctypes
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def quiet_mujoco() -> None:
    """MuJoCo prints its warnings and writes them to a file in the working folder. Send them to the log instead."""
    if mujoco := sys.modules.get("mujoco"):
        mujoco.set_mju_user_warning(_log_mujoco_warning)


def _log_mujoco_warning(text: str) -> None:
    if "settotalmass" not in text:  # about Gymnasium's own model files
        logging.getLogger("mujoco").warning(text)


def is_pybullet(env_id: str) -> bool:
    return env_id.startswith("pybullet") and sys.platform != "win32"


@contextmanager
def quiet_pybullet(env_id: str) -> Iterator[None]:
    """PyBullet prints from C when it is imported and on an environment's first reset, and has no switch for it."""
    originals = {number: os.dup(number) for number in (1, 2) if is_pybullet(env_id)}
    sys.stdout.flush()
    with open(os.devnull, "wb") as nowhere:
        for number in originals:
            os.dup2(nowhere.fileno(), number)
    try:
        yield
    finally:
        for number, original in originals.items():
            ctypes.CDLL(None).fflush(None)
            os.dup2(original, number)
            os.close(original)

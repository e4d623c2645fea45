"""The cores and memory that this process may really use, which in a container are fewer than the host's."""

import os
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [
        *_limits("cpu.max"),
        _numbers(CGROUPS / "cpu/cpu.cfs_quota_us") + _numbers(CGROUPS / "cpu/cpu.cfs_period_us"),
    ]
    return max(1, min([count] + [quota[0] // quota[1] for quota in quotas if len(quota) == 2]))


def memory() -> int:
    limits = [*_limits("memory.max"), _numbers(CGROUPS / "memory/memory.limit_in_bytes")]
    return int(min([psutil.virtual_memory().total] + [limit[0] for limit in limits if limit]))


def _limits(name: str) -> list[list[int]]:
    """From this process's control group and each one above it."""
    own = Path(_text(Path("/proc/self/cgroup")).rpartition("::/")[2].strip().partition("\n")[0])
    return [_numbers(CGROUPS / group / name) for group in (own, *own.parents)]


def _numbers(path: Path) -> list[int]:
    return [int(word) for word in _text(path).split() if word.isdigit()]  # "max" and -1 mean no limit


def _text(path: Path) -> str:
    return path.read_text() if path.is_file() else ""

"""Decides what each job of a sweep needs, and which jobs advance together as a stack."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlrun import resources
from rlrun.build import build
from rlrun.config.keys import flatten
from rlrun.engine.machine import Setup
from rlrun.runs.folder import SUMMARY, read_json
from rlrun.sweeps.pool import Task

MAX_STACK = {"cpu": 16, "cuda": 64}


@dataclass
class Needs:
    env_id: str
    setup: Setup
    memory: int
    stackable: bool
    numeric: set[str]


class Planner:
    def __init__(self, cores: int | str, stack: bool | str) -> None:
        self.cores = cores if isinstance(cores, int) else resources.cores()
        self.stack = stack
        self.known: dict[str, Needs] = {}

    def needs(self, config: dict[str, Any]) -> Needs:
        """Building the job is also what checks it."""
        key = repr(config | {"seed": None})
        if key not in self.known:
            parts = build(config | {"env": dict(config["env"])})
            numeric = {f"algo.{name}" for name in parts.agent.numeric(config["algo"])}
            self.known[key] = Needs(parts.env_id, parts.setup, parts.memory, parts.agent.stackable, numeric)
        return self.known[key]

    def settle(self, config: dict[str, Any], sharing: int | None) -> None:
        """Fix what depends on the rest of the sweep, so that the job resumes alone as it ran.

        `sharing` is the number of jobs on this machine, or None if another launcher places them.
        """
        if sharing is None:
            config["env"]["id"] = self.needs(config | {"device": "cpu", "compile": False}).env_id  # nodes may differ
            return
        if self.stack is True and config["compile"] == "auto":
            config["compile"] = True
        needs = self.needs(config)
        config["env"]["id"] = needs.env_id
        if config["threads"] == "auto":
            config["threads"] = max(1, min(needs.setup.threads, self.cores // sharing))

    def tasks(self, jobs: dict[Path, dict[str, Any]]) -> list[Task]:
        groups = defaultdict(list)
        for folder, config in jobs.items():
            groups[self._likeness(folder, config) or str(folder)].append(folder)
        tasks = []
        for folders in groups.values():
            needs = self.needs(jobs[folders[0]])
            # As many stacks as keep this group's share of the cores busy, and more if they would be too large.
            side_by_side = max(1, self.cores * len(folders) // len(jobs) // needs.setup.threads)
            kind = needs.setup.device.partition(":")[0]
            if kind == "cuda":
                side_by_side = min(side_by_side, math.ceil(len(folders) / 8))
            fits = max(1, int(0.8 * resources.memory() / side_by_side / (needs.memory + 1)))
            rounds = math.ceil(len(folders) / side_by_side / min(fits, MAX_STACK.get(kind, 1)))
            count = min(len(folders), rounds * side_by_side)
            for i in range(count):
                members = folders[i * len(folders) // count : (i + 1) * len(folders) // count]
                tasks.append(Task(members, needs.setup.threads, needs.memory))
        return tasks

    def _likeness(self, folder: Path, config: dict[str, Any]) -> str | None:
        """Equal for jobs that can share a stack; None for one that runs alone."""
        needs = self.needs(config)
        gains = needs.setup.device != "cpu" or not (needs.setup.heavy or needs.setup.helpers)
        if not (needs.stackable and needs.setup.compile and (gains if self.stack == "auto" else self.stack)):
            return None
        free = {"seed", "preset", *needs.numeric}
        fixed = {k: v for k, v in flatten(config).items() if k not in free and not k.startswith("algo.schedule.")}
        at = read_json(folder / SUMMARY).get("checkpoint_steps", 0) if (folder / SUMMARY).exists() else 0
        return repr([at, sorted(needs.numeric), fixed])

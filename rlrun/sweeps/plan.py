"""Decides what each job of a sweep needs, and which jobs advance together as a stack."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlrun.config.keys import flatten
from rlrun.config.schema import Config
from rlrun.engine.machine import Setup
from rlrun.runs.folder import SUMMARY, read_json
from rlrun.sweeps.pool import Task
from rlrun.system import resources
from rlrun.training import init_from
from rlrun.training.build import build

MAX_STACK = {"cpu": 16, "cuda": 64}


@dataclass
class Needs:
    config: Config  # completed
    setup: Setup
    memory: int
    gpu_memory: float
    stackable: bool
    numeric: set[str]


class Planner:
    def __init__(self, cores: int | str, stack: bool | str) -> None:
        self.cores = cores if isinstance(cores, int) else resources.cores()
        self.stack = stack
        self.known: dict[str, Needs] = {}

    def needs(self, config: Config) -> Needs:
        """Building the job is also what checks it."""
        key = repr(config.plain() | {"seed": None})
        if key not in self.known:
            parts = build(config, play=False)
            agent = parts.agent
            # Generously: all state thrice, for gradients and a rehearsal, and every unit's output for each row.
            gpu = 12 * sum(x.numel() for x in agent.state_tensors())
            gpu += getattr(agent, "batch_size", 0) * (
                40 * agent.obs.nbytes + 64 * sum(len(x) for x in agent.parameters() if x.dim())
            )
            numeric = {f"algo.{name}" for name in agent.numeric}
            self.known[key] = Needs(parts.config, parts.setup, parts.memory, gpu, agent.stackable, numeric)
        return self.known[key]

    def settle(self, config: Config, overrides: list[str], sharing: int | None) -> Config:
        """Fix what depends on the rest of the sweep, so that the job resumes alone as it ran.

        `sharing` is the number of jobs on this machine, or None if another launcher places them.
        """
        config = init_from.with_its_shapes(config, overrides)
        if sharing and self.stack is True and config.compile == "auto":
            config = config.changed({"compile": True})
        needs = self.needs(config if sharing else config.changed({"device": "cpu", "compile": False}))  # nodes differ
        fixed = {k: x for k, x in needs.config.plain().items() if k not in ("seed", "device", "compile")}
        if sharing and config.threads == "auto":
            fixed["threads"] = max(1, min(needs.setup.threads, self.cores // sharing))
        return config.changed(fixed)

    def tasks(self, jobs: dict[Path, Config], composed: dict[Path, Any], gpus: list[int]) -> list[Task]:
        """Jobs with an entry in `composed` run alone. `gpus` has the memory of each."""
        groups = defaultdict(list)
        for folder, config in jobs.items():
            groups[(folder not in composed and self._likeness(folder, config)) or str(folder)].append(folder)
        tasks = []
        for folders in groups.values():
            needs = self.needs(jobs[folders[0]])
            # As many stacks as keep this group's share of the cores busy, and more if they would be too large.
            side_by_side = max(1, self.cores * len(folders) // len(jobs) // needs.setup.threads)
            kind = needs.setup.device.partition(":")[0]
            fits = 0.8 * resources.memory() / side_by_side / (needs.memory + 1)
            if kind == "cuda":  # its processes take turns, so fewer and larger stacks, but one at least on each GPU
                side_by_side = min(side_by_side, max(len(gpus), math.ceil(len(folders) / 4)))
                fits = min(fits, 0.7 * sum(gpus) / max(side_by_side, len(gpus)) / needs.gpu_memory)
            rounds = math.ceil(len(folders) / side_by_side / min(max(1, int(fits)), MAX_STACK.get(kind, 1)))
            count = min(len(folders), rounds * side_by_side)
            gpu = needs.gpu_memory * (needs.setup.device == "cuda")
            for i in range(count):
                members = folders[i * len(folders) // count : (i + 1) * len(folders) // count]
                tasks.append(Task(members, needs.setup.threads, needs.memory, gpu, composed.get(members[0])))
        return tasks

    def _likeness(self, folder: Path, config: Config) -> str | None:
        """Equal for jobs that can share a stack; None for one that runs alone."""
        needs = self.needs(config)
        gains = needs.setup.device != "cpu" or not (needs.setup.heavy or needs.setup.shares)
        if not (needs.stackable and needs.setup.compile and (gains if self.stack == "auto" else self.stack)):
            return None
        free = {"seed", "preset", "name", "tags", *needs.numeric}
        fixed = {
            k: v for k, v in flatten(config.plain()).items() if k not in free and not k.startswith("algo.schedule.")
        }
        at = read_json(folder / SUMMARY).get("checkpoint_steps", 0) if (folder / SUMMARY).exists() else 0
        return repr([at, sorted(needs.numeric), fixed])

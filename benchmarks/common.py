"""What the benchmarks share: a description of the work, and ways to run it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

RLRUN = [sys.executable, "-m", "rlrun"]
CORES = sorted(os.sched_getaffinity(0))
PEERS = Path(__file__).resolve().with_name("peers.py")


@dataclass
class Work:
    algo: str = "ddpg"
    env: str = "HalfCheetah-v4"
    hidden: list[int] = field(default_factory=lambda: [256, 256])
    batch: int = 256
    n_envs: int = 1
    steps: int = 2500
    untimed: int = 500  # warm-up and compilation
    warmup: int = 300
    seed: int = 0
    pixels: bool = False
    layer_norm: bool = False  # this and n_step are for the peer; rlrun takes them from its preset
    n_step: int = 1
    replay: str = "uniform"
    rate: float | None = None  # updates per step, where it is not the default
    more: str = ""  # further overrides for rlrun

    def overrides(self):
        own = [f"algo={self.algo}", f"env={self.env}", f"steps={self.steps}", f"env.pixels={self.pixels}"]
        own += ["tuned=samples"]  # an update for each step, as the peers have
        own += [f"algo.hidden={self.hidden}", f"algo.n_envs={self.n_envs}", "eval.every=0", "eval.episodes=1"]
        own += [f"algo.batch_size={self.batch}"] * (self.algo != "a2c")
        own += [f"algo.warmup_steps={self.warmup}", f"algo.replay={self.replay}"] * (
            self.algo in ("ddpg", "td3", "sac", "dqn")
        )
        own += [f"algo.updates_per_step={self.rate}"] * bool(self.rate)
        return [*own, "checkpoint.every=0", *self.more.split()]

    def peer(self, library):
        return [sys.executable, str(PEERS), library, json.dumps(asdict(self))]


def run(command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def from_python(overrides):
    return [sys.executable, "-c", f"import rlrun; rlrun.train(overrides={overrides})"]


def peer_per_core(work, library, seeds):
    """A sweep as a peer's user makes one: a process on each core, seed after seed. Returns what each printed."""

    def on_core(i):
        pinned = ["taskset", "-c", str(CORES[i])]
        return [run([*pinned, *replace(work, seed=seed).peer(library)]) for seed in range(i, seeds, len(CORES))]

    with ThreadPoolExecutor(len(CORES)) as pool:
        return [output for outputs in pool.map(on_core, range(len(CORES))) for output in outputs]


def seconds(command):
    start = time.perf_counter()
    run(command)
    return time.perf_counter() - start


def steady_speed(folder, untimed):
    """Steps per second after the first `untimed`, by the events of the runs in a folder, and summed over them."""
    speed = 0
    for summary in Path(folder).rglob("summary.json"):
        points = EventAccumulator(str(summary.parent)).Reload().Scalars("time/steps_per_second")
        first = next(point for point in points if point.step >= untimed)
        speed += (points[-1].step - first.step) / (points[-1].wall_time - first.wall_time)
    return speed


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield Path(folder)


def chosen(cases):
    """The cases whose names start with a word on the command line, or all."""
    words = tuple(word for word in sys.argv[1:] if not word.isdigit())
    return {name: case for name, case in cases.items() if not words or name.startswith(words)}


def rounds(default):
    """A number on the command line says how often to repeat each case."""
    return next((int(word) for word in sys.argv[1:] if word.isdigit()), default)

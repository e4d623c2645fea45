"""Whole commands, from start to exit: sweeps beside SBX, start-up, overheads and memory. speed.py runs these.

Compiled code is cached before anything is timed, as it is from a user's second run on.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
from common import RLRUN, Work, from_python, peer_per_core, rounds, run, seconds


def sbx_sweep_seconds(work, seeds):
    start = time.perf_counter()
    peer_per_core(work, "sbx", seeds)
    return time.perf_counter() - start


def sweep_beside_sbx(work, seeds, target):
    command = [*RLRUN, "-m", *work.overrides(), f"seed=range({seeds})"]
    run([*command, "compile=true", "steps=1100"])
    ours, theirs = seconds(command), sbx_sweep_seconds(work, seeds)
    return f"{ours:.0f} s; SBX, a process per core, {theirs:.0f} s: {theirs / ours:.2f}x", f"{target}x"


def start_up():
    def timed(argument):
        start = time.perf_counter()
        subprocess.run([*RLRUN, argument], capture_output=True)
        return time.perf_counter() - start

    times = [median(timed(argument) for _ in range(5)) for argument in ("--help", "algo.gama=0.9")]
    return "--help {:.2f} s, a mistyped key {:.2f} s".format(*times), "0.6 s"


def short_run():
    work = Work(steps=2000, warmup=1000, untimed=1000)
    commands = [*RLRUN, *work.overrides()], from_python(work.overrides()), work.peer("sbx")
    sweep = seconds([*RLRUN, "-m", *work.overrides(), "seed=0,1"])
    sweeps = f"2 seeds {sweep:.1f} s; SBX {sbx_sweep_seconds(work, 2):.1f} s"
    return "{:.1f} s; from Python {:.1f} s; SBX {:.1f} s. ".format(*map(seconds, commands)) + sweeps, "ahead"


def chores(*overrides):
    """What a default run loses against the bare loop, by the clock: an evaluation on another core can slow it too."""
    command = [*RLRUN, *overrides]
    run([*command, "compile=true", "steps=26000"])
    bare = [*command, "eval.every=0", "eval.episodes=1", "checkpoint.every=0", "log_every=1e9"]
    shares = [seconds(command) / seconds(bare) - 1 for _ in range(rounds(3))]
    return f"{median(shares):.1%} slower than the bare loop ({min(shares):.1%} to {max(shares):.1%})", "5%"


def watch(command):
    """The seconds that a command takes, and samples of its main process's memory in MB."""
    start, samples = time.perf_counter(), []
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        samples.append(process.memory_info().rss / 1e6)
        time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - start, [sample for sample in samples if sample]


def tiny_jobs():
    took, memory = watch([*RLRUN, "-m", "steps=10", "eval.episodes=1", "seed=range(200)"])
    marks = ", ".join(f"{memory[int(len(memory) * share)]:.0f}" for share in (0.6, 0.75, 0.9))
    return f"{took / 200:.2f} s a job; the scheduler's MB as jobs run: {marks}", "0.5 s, flat"


def report():
    run([*RLRUN, "steps=10", "hydra.run.dir=model"])
    model = json.loads(Path("model/summary.json").read_text())
    for i in range(200):  # made-up curves, as long as real ones
        curve = [[step * 10_000, (step * (i // 5 + 1)) ** 0.5 * (1 + i % 5 / 20)] for step in range(1, 101)]
        settings = model["settings"] | {"seed": i % 5, "algo.actor_lr": (i // 5 + 1) / 1e4}
        changed = {"steps": 10**6, "evaluations": curve, "eval_return": curve[-1][1], "settings": settings}
        shutil.copytree("model", f"runs/{i}")
        Path(f"runs/{i}/summary.json").write_text(json.dumps(model | changed))
    return f"{seconds([*RLRUN, 'report', 'runs']):.1f} s", "10 s"


def listing():
    run([*RLRUN, "steps=10", "hydra.run.dir=model"])
    for i in range(1000):
        shutil.copytree("model", f"outputs/{i}")
    return f"{median(seconds([*RLRUN, 'ls', '--sort', 'return']) for _ in range(3)):.2f} s", "2 s"


# Gradient norms are part of each update, and are switched off by hand. All else is timed where it happens.
DIAGNOSING = """
import sys, time, rlrun, torch
from contextlib import contextmanager
from rlrun.agents.on_policy import OnPolicy
from rlrun.training.diagnosis import Diagnosis

spent = 0

def timed(function):
    def call(*arguments):
        global spent
        start, result = time.perf_counter(), function(*arguments)
        spent += time.perf_counter() - start
        return result
    return call

@contextmanager
def diagnosing(*arguments, plain=OnPolicy._diagnosing):
    timed((inner := plain(*arguments)).__enter__)()
    yield
    timed(inner.__exit__)(None, None, None)

OnPolicy._diagnosing = diagnosing
for name in "on_interval", "on_episode", "on_evaluation":
    setattr(Diagnosis, name, timed(getattr(Diagnosis, name)))
if sys.argv[1] == "without":
    rlrun.nn.optim.total_norm = lambda tensors: tensors[0].new_zeros(())
run = rlrun.train(overrides=sys.argv[2:])
print(spent / run.summary["seconds"], run.summary["seconds"])
"""


def diagnostics(*overrides, norms=True):
    def once(how):
        return list(map(float, run([sys.executable, "-c", DIAGNOSING, how, *overrides]).split()[-2:]))

    kinds = ["with", "without"][: 1 + norms]  # clipping needs the norm anyway
    for how in kinds:
        once(how)  # fills the cache
    rows = [[once(how) for how in kinds] for _ in range(rounds(3))]
    shares = [row[0][1] / row[-1][1] - 1 for row in rows]
    by_norms = f"; gradient norms {median(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})" * norms
    return f"measures and hints {median(row[0][0] for row in rows):.2%}{by_norms}", "3%"


def without_compiler():
    command = [*RLRUN, "algo=ddpg", "env=Ant-v4", "steps=60000", "eval.every=0", "eval.episodes=1"]
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (seconds(["env", f"RLRUN_CACHE={cache}", *command, "compile=true"]) for _ in range(2))
    eager = seconds([*command, "compile=false"])
    return (
        f"{warm:.0f} s; {cold - warm:.0f} s more with a cold cache; {eager / warm:.2f}x with no compiler",
        "30 s; 1.5x",
    )


def memory():
    work = Work(steps=30_000, more="algo.buffer_size=5000")
    run([*RLRUN, *work.overrides(), "compile=true", "steps=400"])
    _, samples = watch([*RLRUN, *work.overrides()])
    marks = ", ".join(f"{samples[int(len(samples) * share)]:.0f}" for share in (0.4, 0.65, 0.9))
    return f"peak {max(samples):.0f} MB; once the buffer is full: {marks}", "700 MB, flat"


def full_buffer():
    """Humanoid's buffer is filled by a million random steps; then the run is resumed, and learns."""
    fill = [
        "algo=ddpg",
        "tuned=samples",
        "env=Humanoid-v4",
        "steps=1e6",
        "algo.warmup_steps=1e6",
        "eval.every=0",
        "checkpoint.every=0",
    ]
    _, saving = watch([*RLRUN, *fill, "hydra.run.dir=run"])
    _, loading = watch([*RLRUN, "resume", "run", "steps=1003000", "compile=true"])
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    speed = EventAccumulator("run").Reload().Scalars("time/steps_per_second")[-1].value
    took = max(map(float, re.findall(r"saved in ([\d.]+) s", Path("run/rlrun.log").read_text())))
    size = Path("run/checkpoint.pt").stat().st_size / 1e6
    share = f"{took:.1f} s a save, {took * speed / 100_000:.1%} of the time between saves"
    return (
        f"{size:,.0f} MB; {share}; peak {max(saving):,.0f} MB saving, {max(loading):,.0f} MB resuming",
        "3%, one copy",
    )


COMMANDS = {
    "sweep-4-halfcheetah": lambda: sweep_beside_sbx(Work(steps=30_000, warmup=1000, untimed=1000), 4, 1.8),
    "sweep-16-pendulum": lambda: sweep_beside_sbx(
        Work("ddpg", "Pendulum-v1", [64, 64], steps=10_000, warmup=500), 16, 2
    ),
    "tiny-jobs": tiny_jobs,
    "report": report,
    "start-up": start_up,
    "short-run": short_run,
    "default-run-ddpg": lambda: chores(
        "algo=ddpg", "env=HalfCheetah-v4", "steps=1e5", "eval.every=5e4", "checkpoint.every=1e5"
    ),
    "default-run-ppo": lambda: chores("algo=ppo", "env=HalfCheetah-v4"),
    "default-run-cartpole": chores,
    "diagnostics-cartpole": diagnostics,
    "diagnostics-ppo": lambda: diagnostics("algo=ppo", "env=HalfCheetah-v4", "steps=2e5", norms=False),
    "diagnostics-ddpg": lambda: diagnostics("algo=ddpg", "env=Pendulum"),
    "ls": listing,
    "cold-and-eager": without_compiler,
    "memory": memory,
    "full-buffer": full_buffer,
}

"""Whole commands, from start to exit: sweeps beside SBX, start-up, overheads and memory. speed.py runs these.

Compiled code is cached before anything is timed, as it is from a user's second run on.
"""

import json
import re
import shutil
import subprocess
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
    run([*command, "compile=true", "steps=10500"])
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


def memory():
    work = Work(steps=30_000, more="algo.buffer_size=5000")
    run([*RLRUN, *work.overrides(), "compile=true", "steps=400"])
    _, samples = watch([*RLRUN, *work.overrides()])
    marks = ", ".join(f"{samples[int(len(samples) * share)]:.0f}" for share in (0.4, 0.65, 0.9))
    return f"peak {max(samples):.0f} MB; once the buffer is full: {marks}", "700 MB, flat"


def full_buffer():
    """Humanoid's buffer is filled by a million random steps; then the run is resumed, and learns."""
    fill = ["algo=ddpg", "env=Humanoid-v4", "steps=1e6", "algo.warmup_steps=1e6", "eval.every=0", "checkpoint.every=0"]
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
    "default-run-ddpg": lambda: chores("algo=ddpg", "env=HalfCheetah-v4", "steps=3e4"),
    "default-run-ppo": lambda: chores("algo=ppo", "env=HalfCheetah-v4"),
    "default-run-cartpole": chores,
    "memory": memory,
    "full-buffer": full_buffer,
}

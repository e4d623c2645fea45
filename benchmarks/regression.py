"""This checkout beside an earlier commit, in alternation. No case may be over 5% slower, or take more memory.

    python benchmarks/regression.py COMMIT [ROUNDS] [CASE...]

Times are of the whole command, with compiled code cached. Memory is the peak of all its processes together, with shared
pages counted once.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil
from common import RLRUN, chosen, rounds, scratch

CHECKOUT = Path(__file__).resolve().parents[1]
OFF = "tuned=false env=HalfCheetah-v4 algo.warmup_steps=500 eval.episodes=1 compile=true"
CASES = {
    "help": "--help",
    "cartpole": "",
    "short": "algo=ddpg tuned=false env=HalfCheetah-v4 steps=2000",
    "ddpg": f"algo=ddpg {OFF} steps=4000",
    "td3": f"algo=td3 {OFF} steps=4000",
    "sac": f"algo=sac {OFF} steps=2500",
    "ant-8-envs": f"algo=ddpg {OFF} env=Ant-v4 algo.n_envs=8 algo.updates_per_step=0.125 steps=20000",
    "dqn": "algo=dqn env=CartPole steps=50000",
    "ppo": "algo=ppo env=HalfCheetah-v4 steps=100000 eval.every=50000 compile=true",
    "reinforce": "algo=reinforce env=HalfCheetah-v4 steps=80000 eval.every=40000",
    "stack": "-m algo=ddpg env=Pendulum seed=range(8) steps=6000 eval.episodes=5 compile=true",
}


def measure(code, arguments):
    """Seconds and MB."""
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(
        [*RLRUN, *arguments], env=os.environ | {"PYTHONPATH": str(code)}, stdout=subprocess.DEVNULL
    )
    ended = ThreadPoolExecutor().submit(lambda: (process.wait(), time.perf_counter()))
    while True:
        try:
            code, end = ended.result(0.3)
            assert code == 0
            return end - start, peak / 1e6
        except TimeoutError:
            with suppress(psutil.Error):
                family = [top := psutil.Process(process.pid), *top.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))


if __name__ == "__main__":
    commit = sys.argv.pop(1)
    with scratch() as folder:
        subprocess.run(["git", "clone", "-q", CHECKOUT, "earlier"], check=True)
        subprocess.run(["git", "-C", "earlier", "checkout", "-q", commit], check=True)
        sides = folder / "earlier", CHECKOUT
        subprocess.run([sys.executable, "-m", "compileall", "-q", *(side / "rlrun" for side in sides)], check=True)
        print(f"| work | {commit}, s | now, s | ratio | {commit}, MB | now, MB |\n|{'---|' * 6}")
        for name, command in chosen(CASES).items():
            if "algo=" in command and name not in ("short", "reinforce"):  # fill the cache
                brief = [*command.split(), "compile=true", "steps=2100" if name == "ppo" else "steps=1100"]
                list(ThreadPoolExecutor().map(measure, sides, [brief] * 2))
            results = [[measure(side, command.split()) for side in sides] for _ in range(rounds(3))]
            ratios = [now[0] / then[0] for then, now in results]
            seconds, memory = ([median(pair[side][i] for pair in results) for side in (0, 1)] for i in (0, 1))
            spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            print(
                f"| {name} | {seconds[0]:.2f} | {seconds[1]:.2f} | {spread} | {memory[0]:.0f} | {memory[1]:.0f} |",
                flush=True,
            )

"""What workers gain on a user's slow environment, and what the checks of an environment cost.

python benchmarks/environments.py [ROUNDS] [CASE...]
"""

import io
import json
import os
import time
import timeit
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median

import gymnasium as gym
import numpy as np
from common import CORES, RLRUN, chosen, rounds, run, scratch


class Slow(gym.Env):
    """Computes for 1 ms in each step."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (8,)), gym.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(8, np.float32), {}

    def step(self, action):
        until = time.thread_time() + 1e-3
        while time.thread_time() < until:
            pass
        return self.np_random.uniform(-1, 1, 8), float(action[0]), False, False, {}


def two_cores(algorithm):
    """By the runs' own clocks, which leave out Python's start."""
    command = [
        *RLRUN,
        *algorithm.split(),
        "tuned=false",
        "env=environments:Slow",
        "env.max_episode_steps=100",
        "algo.n_envs=8",
    ]
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent)

    def seconds(cores, steps=16_000):
        with scratch():
            pinned = ["taskset", "-c", ",".join(map(str, CORES[:cores]))]
            run([*pinned, *command, f"steps={steps}", "eval.every=0", "eval.episodes=1", "hydra.run.dir=run"])
            return json.loads(Path("run/summary.json").read_text())["seconds"]

    seconds(1, 2100)
    gains = [seconds(1) / seconds(2) for _ in range(rounds(3))]
    return f"{median(gains):.2f}x ({min(gains):.2f} to {max(gains):.2f})", "1.7x"


def checks():
    """They are timed alone, since they are smaller than the noise between two runs."""
    import rlrun
    from rlrun.envs.contract import observation_part, reset_result, step_result

    with scratch(), redirect_stdout(io.StringIO()):
        summary = rlrun.train(overrides=["threads=1"]).summary
    env = gym.make("CartPole-v1")
    first, result, leaf = env.reset(), env.step(0), {"shape": [4], "dtype": "float32"}
    names = {"np": np, "result": result, "x": result[0], "sound": [result[0].dtype], "step_result": step_result}
    each_step = "step_result(result); type(x) is np.ndarray and x.shape == (4,) and x.dtype in sound"
    step = min(timeit.repeat(each_step, globals=names, number=100_000)) / 100_000
    reset = min(timeit.repeat(lambda: observation_part(reset_result(first)[0], (), leaf), number=10_000)) / 10_000
    steps = summary["steps"] + 10 * sum(score for _, score in summary["evaluations"])  # a return is a length
    return f"{steps * (step + reset / 100) / summary['seconds']:.1%} of a default CartPole run", "2%"


CASES = {
    "workers-ppo": lambda: two_cores("algo=ppo algo.batch_size=256"),
    "workers-ddpg": lambda: two_cores("algo=ddpg algo.updates_per_step=0.125"),
    "checks": checks,
}

if __name__ == "__main__":
    for name, case in chosen(CASES).items():
        print("| {} | {} | target {} |".format(name, *case()), flush=True)

"""The time to a return, beside SBX. Needs the bench extra, and an idle machine with nothing else on its cores.

    python benchmarks/race.py rlrun Ant-v4 0 1 2     `rlrun algo=ddpg env=Ant-v4`, whole, for each seed
    python benchmarks/race.py informed Ant-v4 0      SBX's SAC with rlrun's economy, for 2.5 times what that seed took
    python benchmarks/race.py default Ant-v4 0       SBX's SAC as it comes, for a minute
    python benchmarks/race.py                        only prints the table, and draws docs/race.png

Each point goes into docs/race.csv as it arrives, in place of an earlier curve for that seed.
"""

import csv
import json
import sys
import time
from collections import defaultdict
from pathlib import Path

import matplotlib
from common import RLRUN, run, scratch, seconds
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rlrun.reports.figure import COLOURS, LOOK, WIDTH
from rlrun.reports.results import read_run
from rlrun.reports.series import points

DOCS = Path(__file__).resolve().parents[1] / "docs"
NAMES = {"rlrun": "rlrun's DDPG", "informed": "SBX's SAC, informed", "default": "SBX's SAC, its defaults"}
LONGER, STEPS = 2.5, 500_000


def rlrun(env, seed, _):
    """The last point is the whole command's."""
    command = [*RLRUN, "algo=ddpg", f"env={env}", f"seed={seed}"]
    with scratch():
        run([*command, "steps=26000", "compile=true", "eval.episodes=1"])  # fills the cache
        took, result = seconds([*command, "hydra.run.dir=run"]), read_run(Path("run"))
        at = points(result, "eval/return", "seconds")[0]
    return [[step, x + took - at[-1], score] for (step, score), x in zip(result.evaluations, at, strict=True)]


def informed(env, seed, curves):
    from sbx import SAC
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    envs = VecNormalize(make_vec_env(env, 8, seed=seed), norm_reward=False)
    options = {"n_steps": 3, "learning_rate": 1e-3, "tau": 0.02, "policy_delay": 2, "learning_starts": 10_000}
    budget = LONGER * curves["rlrun", env, seed][-1][1]
    return race(SAC("MlpPolicy", envs, seed=seed, **options), env, budget, 12, envs.normalize_obs)


def default(env, seed, _):
    from sbx import SAC

    return race(SAC("MlpPolicy", env, seed=seed), env, 60, 2, lambda observation: observation)


def race(model, env, budget, evaluations, normalize):
    """The peer's clock stops while it is evaluated, on 10 episodes."""
    import numpy as np
    from stable_baselines3.common.env_util import make_vec_env

    def score():
        envs = make_vec_env(env, 10, seed=10**6)
        observation, totals, playing = envs.reset(), np.zeros(10), np.ones(10, bool)
        while playing.any():
            observation, reward, done, _ = envs.step(model.predict(normalize(observation), deterministic=True)[0])
            totals, playing = totals + playing * reward, playing & ~done
        return totals.mean()

    took = 0
    for i in range(evaluations + 1):
        start = time.perf_counter() - took
        while time.perf_counter() - start < budget * i / evaluations:
            model.learn(400, reset_num_timesteps=False)
        took = time.perf_counter() - start
        yield [model.num_timesteps, took, score()]


def read():
    curves = defaultdict(list)
    if (DOCS / "race.csv").exists():
        for who, env, seed, *point in list(csv.reader((DOCS / "race.csv").read_text().splitlines()))[1:]:
            curves[who, env, int(seed)].append(list(map(json.loads, point)))
    return dict(curves)


def write(curves):
    rows = [[*key, int(step), round(at, 1), round(score)] for key in sorted(curves) for step, at, score in curves[key]]
    with (DOCS / "race.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([["who", "env", "seed", "step", "seconds", "return"], *rows])


def show(curves):
    for (who, env, seed), curve in sorted(curves.items(), key=lambda item: item[0][1]):
        (before, then, _), (steps, took, score) = curve[-2:]
        rest = f"; {STEPS:,} would take {STEPS * (took - then) / (steps - before) / 60:.0f} min" * (who == "default")
        print(f"{env}, {NAMES[who]}, seed {seed}: {score:,.0f} after {steps:,} steps in {took / 60:.1f} min{rest}")
    envs = [env for env in ("HalfCheetah-v4", "Ant-v4", "Humanoid-v4") if any(key[1] == env for key in curves)]
    with matplotlib.rc_context(LOOK):
        figure, lines = Figure(figsize=(WIDTH, 2.5), layout="constrained"), {}
        for i, env in enumerate(envs):
            axes = figure.add_subplot(1, len(envs), i + 1, title=env, xlabel="minutes", ylabel="return" * (not i))
            for (who, task, seed), curve in curves.items():
                if task == env and who != "default":
                    _, at, scores = zip(*curve, strict=True)
                    colour = COLOURS[list(NAMES).index(who)]
                    width = 1.8 if ("informed", env, seed) in curves else 0.6
                    axes.plot([x / 60 for x in at], scores, color=colour, linewidth=width)
                    lines[NAMES[who]] = Line2D([], [], color=colour)
        title = "A line for each seed. The thick ones ran in turn on one machine."
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=2, frameon=False, title=title)
        figure.savefig(DOCS / "race.png", dpi=150)


if __name__ == "__main__":
    for seed in map(int, sys.argv[3:]):
        who, env = sys.argv[1:3]
        curve = []
        for point in {"rlrun": rlrun, "informed": informed, "default": default}[who](env, seed, read()):
            curve.append(point)
            write(read() | {(who, env, seed): curve})
    show(read())

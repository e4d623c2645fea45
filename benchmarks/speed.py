"""Prints every speed table, with the peers beside rlrun. Needs Linux, the bench extra and an idle machine.

    python benchmarks/speed.py [ROUNDS] [CASE...]

Steps per second are in steady state, environment included. rlrun and its peers take turns, and a ratio is the median
over rounds of rlrun to the fastest peer of that round.
"""

import json
from dataclasses import replace
from pathlib import Path
from statistics import median

from commands import COMMANDS
from common import CORES, RLRUN, Work, chosen, from_python, peer_per_core, rounds, run, scratch, steady_speed

SB3 = "stable_baselines3"
SMALL = {"hidden": [64, 64]}
ON_POLICY = {"untimed": 4096, "steps": 16384, "more": "tuned=false", **SMALL}
REINFORCE = {"algo": "reinforce", "batch": 2048, "n_envs": 10, "untimed": 10_000, "steps": 50_000, **SMALL}
MINIBATCH = "tuned=false algo.update=minibatch"
HER = {"env": "FetchReach-v4", "replay": "her", "more": "tuned=false"}
REACH = {"n_envs": 8, "rate": 0.25, "hidden": [128, 128]}  # the sizes of FetchReach's preset
ALGORITHMS = {  # work, peers, target
    "ddpg": (Work(steps=3500), ["sbx"], 2),
    "ddpg-fp32": (Work(steps=3500, more="precision=fp32"), ["sbx"], 1.2),
    "reinforce": (Work(**REINFORCE, more=MINIBATCH), ["tianshou"], 4),
    "reinforce-cartpole": (Work(**REINFORCE, env="CartPole-v1", more=f"{MINIBATCH} algo.episodes=80"), ["tianshou"], 5),
    "td3": (Work("td3"), ["sbx"], 2),
    "sac": (Work("sac"), ["sbx"], 1.6),
    "sac-bf16": (Work("sac", more="precision=bf16"), ["sbx"], 2),
    "dqn": (Work("dqn", "CartPole-v1", batch=32, steps=12_000, untimed=2000, more="tuned=false"), ["sbx"], 2),
    "her-1-env": (Work(**HER, steps=2000), [SB3, "sbx"], 2),
    "her-8-envs": (Work(**HER, **REACH, steps=8000, warmup=800, untimed=1600), [SB3, "sbx"], 2),
    "atari": (Work("dqn", "ALE/Pong-v5", [], 32, steps=1500, more="tuned=false"), [SB3, "sbx"], 2),
    "ppo": (Work("ppo", batch=64, **ON_POLICY), [SB3, "sbx"], 4),
    "a2c": (Work("a2c", n_envs=16, **ON_POLICY | {"steps": 64_000, "untimed": 4000}), [SB3], 4),
    "a2c-1-env": (Work("a2c", **ON_POLICY | {"steps": 10_000, "more": "tuned=false algo.rollout_steps=5"}), [SB3], 4),
    "trpo": (Work("trpo", batch=128, **ON_POLICY), ["sb3_contrib"], 2),
}
PRESET = {"layer_norm": True, "n_step": 3}  # as in the presets, so that the peer does the same
INPUTS = {  # work, peer
    "ant": (Work(env="Ant-v4", more="tuned=false"), "sbx"),
    "ant-preset": (Work(env="Ant-v4", **PRESET), "sbx"),
    "humanoid": (Work(env="Humanoid-v4", steps=1700, more="tuned=false"), "sbx"),
    "humanoid-preset": (Work(env="Humanoid-v4", steps=1700, **PRESET), "sbx"),
    "width-64": (Work(**SMALL, steps=5000), "sbx"),
    "width-400-300": (Work(hidden=[400, 300], batch=100), "sbx"),
    "width-1024": (Work(hidden=[1024, 1024], steps=600, untimed=400), "sbx"),
    "batch-64": (Work(batch=64, steps=3500), "sbx"),
    "batch-1024": (Work(batch=1024, steps=1200), "sbx"),
    "pixels": (Work(env="Pendulum-v1", batch=64, steps=600, untimed=400, pixels=True, more="tuned=false"), SB3),
}
INTERFACES = {
    "command line": lambda overrides: [*RLRUN, *overrides, "hydra.run.dir=run"],
    "Python": lambda overrides: from_python([*overrides, "hydra.run.dir=run"]),
    "sweep": lambda overrides: [*RLRUN, "-m", *overrides, "hydra.sweep.dir=run"],
}


def ours(work, interface="command line", seeds=None):
    """Steps per second by the runs' own events, and the precision. Compiled, as a run of any real length is."""
    overrides = [*work.overrides(), "compile=true", "log_every=100" if work.steps < 4000 else "log_every=512"]
    with scratch():
        run(INTERFACES[interface](overrides + [f"seed=range({seeds or len(CORES)})"] * (interface == "sweep")))
        summary = json.loads(next(Path("run").rglob("summary.json")).read_text())
        return steady_speed("run", work.untimed), summary["precision"]


def theirs(output):
    return float(output.split()[-1])


def ratio(own, other):
    ratios = [a / b for a, b in zip(own, other, strict=True)]
    return f"{median(ratios):.2f}" + f" ({min(ratios):.2f} to {max(ratios):.2f})" * (len(ratios) > 1)


def algorithm_row(work, peers, target):
    rows = [[ours(work)[0], *(theirs(run(work.peer(peer))) for peer in peers)] for _ in range(rounds(3))]
    own, *others = zip(*rows, strict=True)
    speeds = ", ".join(f"{peer} {median(column):,.0f}" for peer, column in zip(peers, others, strict=True))
    return f"{median(own):,.0f}", speeds, ratio(own, [max(row[1:]) for row in rows]), target


def input_row(work, peer):
    rows = []
    for _ in range(rounds(3)):
        command_line, precision = ours(work)
        alone, python = theirs(run(work.peer(peer))), ours(work, "Python")[0]
        sweep, together = ours(work, "sweep")[0], sum(map(theirs, peer_per_core(work, peer, len(CORES))))
        rows.append([command_line, python, alone, sweep, together])
    command_line, python, alone, sweep, together = zip(*rows, strict=True)
    cells = [f"{median(own):,.0f}: {ratio(own, alone)}" for own in (command_line, python)]
    sweeps = f"{median(sweep):,.0f}: {ratio(sweep, together)}", f"{median(together):,.0f}"
    return precision, *cells, f"{peer} {median(alone):,.0f}", *sweeps


def beside(work, other, target):
    """What `work` costs over `other`."""
    shares = [ours(other)[0] / ours(work)[0] - 1 for _ in range(rounds(3))]
    return f"{median(shares):.1%} slower ({min(shares):.1%} to {max(shares):.1%})", target


def prioritized(work):
    return lambda: beside(replace(work, replay="prioritized"), work, "15%")


def stack():
    """In steady state, where the whole command's ratio is helped by the peer's start-up."""
    work = Work("ddpg", "MountainCarContinuous-v0", **SMALL, steps=4000, untimed=1000, more="tuned=false")
    rows = [
        (ours(work, "sweep", 16)[0], sum(map(theirs, peer_per_core(work, "sbx", len(CORES))))) for _ in range(rounds(3))
    ]
    own, other = zip(*rows, strict=True)
    return f"{median(own):,.0f} steps/s; SBX, a process per core, {median(other):,.0f}: {ratio(own, other)}", "2x"


COMMANDS |= {
    "stack-16": stack,
    "prioritized-dqn": prioritized(
        Work("dqn", "CartPole-v1", batch=32, steps=60_000, untimed=2000, more="tuned=false")
    ),
    "prioritized-ddpg": prioritized(Work()),
}
TABLES = [
    (["rlrun", "peers", "ratio", "target"], ALGORITHMS, lambda case: algorithm_row(*case)),
    (["precision", "command line", "Python", "peer", "sweep", "peer per core"], INPUTS, lambda case: input_row(*case)),
    (["result", "target"], COMMANDS, lambda case: case()),
]

if __name__ == "__main__":
    for columns, cases, measure in TABLES:
        if cases := chosen(cases):
            print(f"\n| work | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
        for name, case in cases.items():
            with scratch():
                print(f"| {name} | {' | '.join(map(str, measure(case)))} |", flush=True)

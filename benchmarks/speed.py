"""Steady-state steps per second, environment included, beside the peers. Needs the bench extra and an idle machine.

    python benchmarks/speed.py [ROUNDS] [CASE...]

rlrun and its peers take turns. The ratio is the median over rounds of rlrun to the fastest peer of that round.
"""

from statistics import median

from common import RLRUN, Work, chosen, rounds, run, scratch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

SB3 = "stable_baselines3"
SMALL = {"hidden": [64, 64]}
ON_POLICY = {"untimed": 4096, "steps": 16384, "more": "tuned=false", **SMALL}
REINFORCE = {"algo": "reinforce", "batch": 2048, "n_envs": 10, "untimed": 10_000, "steps": 50_000, **SMALL}
MINIBATCH = "tuned=false algo.update=minibatch"
CASES = {  # work, peers, target
    "ddpg": (Work(steps=3500), ["sbx"], 2),
    "ddpg-fp32": (Work(steps=3500, more="precision=fp32"), ["sbx"], 1.2),
    "reinforce": (Work(**REINFORCE, more=MINIBATCH), ["tianshou"], 4),
    "reinforce-cartpole": (Work(**REINFORCE, env="CartPole-v1", more=f"{MINIBATCH} algo.episodes=80"), ["tianshou"], 5),
    "td3": (Work("td3"), ["sbx"], 2),
    "sac": (Work("sac"), ["sbx"], 2),
    "sac-bf16": (Work("sac", more="precision=bf16"), ["sbx"], 2),
    "dqn": (Work("dqn", "CartPole-v1", batch=32, steps=12_000, untimed=2000, more="tuned=false"), ["sbx"], 2),
    "ppo": (Work("ppo", batch=64, **ON_POLICY), [SB3, "sbx"], 4),
    "a2c": (Work("a2c", n_envs=16, **ON_POLICY | {"steps": 64_000, "untimed": 4000}), [SB3], 4),
    "a2c-1-env": (Work("a2c", **ON_POLICY | {"steps": 10_000, "more": "tuned=false algo.rollout_steps=5"}), [SB3], 4),
    "trpo": (Work("trpo", batch=128, **ON_POLICY), ["sb3_contrib"], 2),
    "ant": (Work(env="Ant-v4"), ["sbx"], 2),
    "humanoid": (Work(env="Humanoid-v4", steps=2000), ["sbx"], 2),
    "width-64": (Work(**SMALL, steps=6000), ["sbx"], 2),
    "width-400-300": (Work(hidden=[400, 300], batch=100), ["sbx"], 2),
    "width-1024": (Work(hidden=[1024, 1024], steps=800), ["sbx"], 2),
    "batch-64": (Work(batch=64), ["sbx"], 2),
    "batch-1024": (Work(batch=1024, steps=1200), ["sbx"], 2),
    "pixels": (Work(env="Pendulum-v1", batch=64, steps=700, pixels=True, more="tuned=false"), [SB3], 1),
}


def ours(work):
    """Through the real command line, timed by the run's own events. Compiled, as a run of any real length is."""
    with scratch():
        run(
            [
                *RLRUN,
                *work.overrides(),
                "compile=true",
                "log_every=100" if work.steps < 4000 else "log_every=512",
                "hydra.run.dir=run",
            ]
        )
        points = EventAccumulator("run").Reload().Scalars("time/steps_per_second")
    first = next(point for point in points if point.step >= work.untimed)
    return (points[-1].step - first.step) / (points[-1].wall_time - first.wall_time)


if __name__ == "__main__":
    print("| work | rlrun | peers | ratio (range) | target |\n|---|---|---|---|---|")
    for name, (work, peers, target) in chosen(CASES).items():
        with scratch():
            rows = [
                [ours(work), *(float(run(work.peer(peer)).split()[-1]) for peer in peers)] for _ in range(rounds(3))
            ]
        own, *others = (median(column) for column in zip(*rows, strict=True))
        ratios = [row[0] / max(row[1:]) for row in rows]
        theirs = ", ".join(f"{peer} {speed:,.0f}" for peer, speed in zip(peers, others, strict=True))
        spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"| {name} | {own:,.0f} | {theirs} | {spread} | {target} |", flush=True)

"""Steps per second on a GPU, beside the same machine's CPU, in steady state.

python benchmarks/gpu.py [CASE...]
"""

from common import RLRUN, chosen, run, scratch, steady_speed

BARE = "compile=true eval.every=0 eval.episodes=1 checkpoint.every=0 log_every=400 algo.warmup_steps=400"
CASES = {  # steps, and overrides
    "cheetah": (24_000, "algo=ddpg env=HalfCheetah-v4"),
    "humanoid": (16_000, "algo=ddpg env=Humanoid-v4"),
    "samples": (4000, "algo=ddpg env=HalfCheetah-v4 tuned=samples"),
    "sweep-16": (12_000, "-m algo=ddpg env=Humanoid-v4 seed=range(16)"),
}


def speed(steps, overrides, device):
    folder = "hydra.sweep.dir=run" if overrides.startswith("-m") else "hydra.run.dir=run"
    with scratch():
        run([*RLRUN, *overrides.split(), *BARE.split(), f"steps={steps}", f"device={device}", folder])
        return steady_speed("run", steps // 3)


if __name__ == "__main__":
    print("| work | cuda | cpu |\n|---|---|---|")
    for name, case in chosen(CASES).items():
        print(f"| {name} | {speed(*case, 'cuda'):,.0f} | {speed(*case, 'cpu'):,.0f} |", flush=True)

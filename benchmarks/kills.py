"""Kills one compiled MuJoCo run 20 times at random moments, and compares the end with an unbroken run's."""

import json
import random
import subprocess
import time
from pathlib import Path

import torch
from common import RLRUN, run, scratch

KILLS, STEPS = 20, 16_000
RUN = "algo=ddpg env=HalfCheetah-v4 tuned=samples "
RUN += f"steps={STEPS} algo.warmup_steps=500 algo.buffer_size=3000 algo.noise=ou"
RUN += " algo.n_step=3 algo.schedule.actor_lr.to=0 checkpoint.every=50 eval.every=2000 eval.episodes=1 compile=true"


def progress():
    path = Path("broken/summary.json")
    return json.loads(path.read_text())["steps"] if path.exists() else -1


with scratch():
    run([*RLRUN, *RUN.split(), "hydra.run.dir=unbroken"])
    command, during_a_save = [*RUN.split(), "hydra.run.dir=broken"], 0
    for step in sorted(random.sample(range(STEPS - 4000), KILLS)):
        process = subprocess.Popen([*RLRUN, *command], stdout=subprocess.DEVNULL)
        while progress() < step:
            assert process.poll() is None
            time.sleep(0.01)
        time.sleep(random.uniform(0, 0.3))
        assert process.poll() is None
        process.kill()
        process.wait()
        during_a_save += Path("broken/checkpoint.pt.partial").exists()
        command = ["resume", "broken"]
    run([*RLRUN, *command])
    a, b = (torch.load(f"{name}/checkpoint.pt", weights_only=True)["weights"] for name in ("unbroken", "broken"))
    same = all(torch.equal(a[key], b[key]) for key in a)
    verdict = "identical" if same else "DIFFERENT"
    print(f"{KILLS} kills, {during_a_save} of which left half a checkpoint: the weights are {verdict}")
    raise SystemExit(not same)

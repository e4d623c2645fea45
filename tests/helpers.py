import json
import os
import subprocess
import sys
import tempfile
import textwrap
import time
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

import rlrun
from rlrun.config.hydra.app import App, checked
from rlrun.config.keys import CONF
from rlrun.config.schema import check
from rlrun.nn.step import to_arrays
from rlrun.runs import checkpoint
from rlrun.runs.display import Display
from rlrun.runs.folder import read_json
from rlrun.training.build import build
from rlrun.training.job import run_jobs
from rlrun.training.opening import Job

ALGORITHMS = sorted(path.stem for path in (CONF / "algo").glob("*.yaml"))
OFF_POLICY = ["ddpg", "ddpg_2016", "dpg", "td3", "sac", "dqn"]
WINDOWS = sys.platform == "win32"
posix = pytest.mark.skipif(WINDOWS, reason="needs POSIX signals or limits")
compiles = pytest.mark.skipif(WINDOWS, reason="needs a C++ compiler")
renders = pytest.mark.skipif(sys.platform != "linux", reason="needs EGL")
searches = pytest.mark.skipif(not find_spec("optuna"), reason="needs the search extra")
RLRUN = [sys.executable, "-m", "rlrun"]


def small(algo):
    """Overrides that make an algorithm update many times within a few hundred quick steps."""
    own = "algo.warmup_steps=50" if algo in OFF_POLICY else "algo.rollout_steps=48 algo.epochs=2"
    own = {
        "reinforce": "algo.batch_size=16",
        "nfqca": "algo.critic_epochs=3 algo.actor_epochs=2",
        **dict.fromkeys(["a2c", "a3c"], "algo.n_envs=2 algo.rollout_steps=16"),
    }.get(algo, f"{own} algo.batch_size=16")
    return f"algo={algo} tuned=false algo.hidden=[16,16] eval.episodes=2 {own}"


def tiny(name, algo):
    """The environment, with actions that the algorithm takes."""
    return f"{small(algo)} env=tiny:{name}" + " env.kwargs.discrete=true" * (algo == "dqn")


def train(*overrides):
    return rlrun.train(overrides=" ".join(overrides).split())


class Stop(rlrun.Callback):
    """Ends a run as a crash would, with no save."""

    def __init__(self, at):
        self.every = at

    def on_interval(self, run):
        if not os.environ.get("TINY_MENDED"):
            raise KeyboardInterrupt


def broken_and_resumed(*overrides, at, callbacks=""):
    """A run that crashes at this step, and one that does not."""
    common = *overrides, f"callbacks=[{callbacks}{',' * bool(callbacks)}{{_target_:helpers.Stop,at:{at}}}]"
    folder = Path(tempfile.mkdtemp(dir="."))
    with pytest.raises(KeyboardInterrupt):
        train(*common, f"hydra.run.dir={folder.name}")
    assert 0 < stored(folder)["steps"] < at
    with mock.patch.dict(os.environ, TINY_MENDED="1"):
        return rlrun.resume(folder).dir, train(*common).dir


def stacked(*members):
    """Trains them as one stack, in this process."""
    made = [Job(Path(f"member_{i}"), compose(overrides, "compile=true")) for i, overrides in enumerate(members)]
    assert run_jobs(made, Display()) == [None] * len(made)
    assert summary("member_0")["stacked"] == len(made) and "eagerly" not in Path("member_0/rlrun.log").read_text()
    return [job.folder for job in made]


def assert_close(a, b, tolerance=2e-5):
    torch.testing.assert_close(stored(a)["weights"], stored(b)["weights"], atol=tolerance, rtol=1e-2)


def jobs(folder="sweep"):
    return [Path(folder, name) for name in json.loads(Path(folder, "sweep.json").read_text())["jobs"]]


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(textwrap.dedent(text), encoding="utf-8")


def compose(*overrides, config_dirs=()):
    return checked(App(config_dirs).compose(" ".join(overrides).split()))[1]


def parts(*overrides):
    return build(compose(*overrides))


def cli(arguments, code=0, env=None, prefix=()):
    """Runs the real command line, and returns all that it printed."""
    done = subprocess.run(
        [*prefix, *RLRUN, *arguments.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | (env or {}),
        timeout=300,
    )
    assert done.returncode == code, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def start(arguments):
    return subprocess.Popen([*RLRUN, *arguments.split()], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def summary(folder):
    return read_json(Path(folder, "summary.json"))


def stored(folder, name="checkpoint.pt"):
    return torch.load(Path(folder, name), weights_only=True)


def same_weights(a, b):
    first, second = stored(a)["weights"], stored(b)["weights"]
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)


def replayed(folder):
    """The transitions in a stored run's replay, oldest first."""
    saved = checkpoint.load(Path(folder, "checkpoint.pt"))
    agent = build(check(saved["config"] | {"callbacks": []})).agent
    agent.start()
    agent.restore(to_arrays(saved["state"]["agent"]))
    agent.replay.pick = lambda size, generator: np.arange(size)
    return agent.replay.sample(len(agent.replay), None)


def events(folder):
    for path in sorted(Path(folder).glob("events.*")):
        for event in LegacyEventFileLoader(str(path)).Load():
            for value in event.summary.value:
                yield event.step, value


def curve(folder, tag):
    """[(step, value)] as written, with nothing filtered."""
    return [(step, value.simple_value) for step, value in events(folder) if value.tag == tag]

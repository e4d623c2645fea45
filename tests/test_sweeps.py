import contextlib
import csv
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import (
    WINDOWS,
    cli,
    compose,
    jobs,
    posix,
    same_weights,
    searches,
    small,
    start,
    stored,
    summary,
    tiny,
    train,
    wait_for,
    write,
)
from hydra.core.plugins import Plugins
from hydra.plugins.launcher import Launcher

from rlrun.engine.hardware import Hardware
from rlrun.main import main
from rlrun.sweeps.plan import Planner
from rlrun.sweeps.pool import Pool, Worker

QUICK = f"{tiny('Faulty', 'ddpg')} steps=150 hydra.sweep.dir=sweep"


def statuses():
    return [summary(job)["status"] if (job / "summary.json").exists() else None for job in jobs()]


def results(folder="sweep"):
    with Path(folder, "results.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_a_sweep_equals_its_runs_and_ends_in_a_table():
    output = cli(f"-m {QUICK} algo.tau=0.1,0.2 seed=0,1")
    assert [job.name for job in jobs()] == [
        "0_tau=0.1,seed=0",
        "1_tau=0.1,seed=1",
        "2_tau=0.2,seed=0",
        "3_tau=0.2,seed=1",
    ]
    assert same_weights(jobs()[2], train(QUICK, "algo.tau=0.2").dir)
    assert "ddpg tau=0.2" in output and Path("sweep/report.html").exists()
    row = next(row for row in results() if row["algo.tau"] == "0.1")
    assert float(row["mean"]) == np.mean([summary(job)["eval_return"] for job in jobs()[:2]]) and row["seeds"] == "2"
    assert "already in use" in cli(f"-m {QUICK} seed=0,1", code=2)


@pytest.mark.parametrize(
    "bad, message",
    [
        ("algo.gamma=0.9,2", "algo.gamma=2"),
        ("env=Pendulum,cheeta", "HalfCheetah"),
        ("seed=range(0,1000000000)", "limit"),
    ],
)
def test_every_job_is_checked_before_any_starts(bad, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(f"-m algo=ddpg {bad} hydra.sweep.dir=sweep".split())
    assert message in capsys.readouterr().err
    assert not Path("sweep").exists()


def test_failures_cost_no_other_job_and_are_retried():
    output = cli(f"-m {QUICK} checkpoint.every=60 env.kwargs.fault=raise,exit,SIGKILL,none", code=1)
    assert statuses() == ["failed", "failed", "failed", "finished"]
    for cause in "the simulator broke", "called sys.exit(0)", "exited with code" if WINDOWS else "killed by SIGKILL":
        assert output.count(cause) == 2  # at once, and at the end
    finished = (jobs()[3] / "checkpoint.pt").stat().st_mtime_ns
    assert "Running 3 jobs" in cli("resume sweep", env={"TINY_MENDED": "1"})
    assert (
        all(same_weights(job, jobs()[3]) for job in jobs())
        and (jobs()[3] / "checkpoint.pt").stat().st_mtime_ns == finished
    )


@pytest.mark.parametrize(
    "how, start_method", [pytest.param("Ctrl-C", "fork", marks=posix), ("kill", "spawn")], indirect=["start_method"]
)
def test_stopping_a_sweep_saves_its_jobs_and_leaves_no_process(how, start_method):
    process = start(f"-m {QUICK} steps=1e6 seed=0,1,2 compile=false hydra.launcher.cores=2")
    wait_for(lambda: Path("sweep/sweep.json").exists() and statuses().count("running") == 2)
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill() if how == "kill" else process.send_signal(signal.SIGINT)
    output = process.communicate()[0]
    wait_for(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
    assert statuses() == ["interrupted", "interrupted", None] and process.returncode
    assert "rlrun resume sweep" in output or how == "kill"
    cli(f"resume sweep steps={max(stored(job)['steps'] for job in jobs()[:2]) + 10}")
    assert statuses() == ["finished"] * 3


def test_jobs_share_the_cores_and_stack_where_that_pays(monkeypatch):
    monkeypatch.setattr(Hardware, "compiler_fault", lambda _: "")

    def plan(overrides, count, cores):
        planner, configs = (
            Planner(cores, "auto"),
            [compose(overrides, f"seed={seed} device=cpu") for seed in range(count)],
        )
        settled = {Path(str(config.seed)): planner.settle(config, [], count) for config in configs}
        tasks = planner.tasks(settled, {}, [])
        return [(len(task.folders), task.threads) for task in tasks]

    assert plan("algo=ddpg env=Hopper", 2, cores=2) == [(1, 1), (1, 1)]
    assert plan("algo=ddpg env=Pendulum", 6, cores=2) == [(3, 1), (3, 1)]
    assert plan("algo=reinforce env=Pendulum", 3, cores=1) == [(1, 1)] * 3


@pytest.mark.parametrize(
    "choice",
    ["hydra/launcher=basic", "hydra/sweeper=basic", pytest.param("hydra/launcher=submitit_local", marks=posix)],
)
def test_hydras_other_plugins_still_work(choice):
    cli(f"-m {QUICK} seed=0,1 {choice}")
    assert statuses() == ["finished"] * 2 and same_weights(jobs()[1], train(QUICK, "seed=1").dir)


@posix
def test_a_preempted_submitit_job_saves_and_resumes_itself():
    process = start(f"-m {QUICK} steps=1200 hydra/launcher=submitit_local")
    wait_for(lambda: Path("sweep/sweep.json").exists() and statuses() == ["running"])
    (worker,) = [
        child
        for child in psutil.Process(process.pid).children(recursive=True)
        if "submitit.core._submit" in child.cmdline()
    ]
    worker.send_signal(signal.SIGUSR2)
    output = process.communicate()[0]
    assert process.returncode == 0, output
    assert "from step" in (jobs()[0] / "rlrun.log").read_text()
    assert same_weights(jobs()[0], train(QUICK, "steps=1200").dir)


@posix
def test_ray():
    # Ray looks up outside addresses when it starts, so it gets a network with nothing but loopback.
    isolated = ["unshare", "-n" if os.geteuid() == 0 else "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("needs a private network namespace")
    cli(f"-m {QUICK} seed=0,1 hydra/launcher=ray_cluster", env={"RAY_USAGE_STATS_ENABLED": "0"}, prefix=isolated)
    assert statuses() == ["finished"] * 2 and same_weights(jobs()[1], train(QUICK, "seed=1").dir)


SEARCH = "-m hydra/sweeper=search hydra.sweep.dir=sweep hydra.sweeper.seeds=2"


@searches
def test_a_search_finds_a_gain_survives_failures_resumes_and_writes_a_config():
    space = "env.kwargs.length=2,9 algo.critic_lr=1e-3,1e30"
    cli(
        f"{SEARCH} {tiny('Constant', 'ddpg')} steps=60 {space} hydra.sweeper.trials=6 hydra.sweeper.confirm_seeds=2",
        code=1,
    )
    before = len(jobs())
    output = cli("resume sweep hydra.sweeper.trials=8", code=1)
    assert (
        "Winner: ++env.kwargs.length=9 algo.critic_lr=0.001" in output and ": a gain" in output and len(jobs()) > before
    )
    cli("--config-dir sweep --config-name best hydra.run.dir=again")
    assert (summary("again")["algo"], summary("again")["eval_return"]) == ("ddpg", 9)


@searches
def test_a_search_over_noise_shows_no_gain():
    ready = SEARCH.replace("hydra/sweeper=search", "search=reinforce")  # which must choose the sweeper itself
    output = cli(f"{ready} {small('reinforce')} env=tiny:Lottery steps=20 hydra.sweeper.trials=10")
    result = json.loads(Path("sweep/sweep.json").read_text())["search"]["result"]
    assert "no gain shown" in output and result["score"] > np.mean([winner for winner, _ in result["fresh"]])
    assert {summary(job)["seed"] for job in jobs()[:20]} == {0, 1} and min(
        summary(job)["seed"] for job in jobs()[20:]
    ) == 2


def test_overrides_reach_jobs_that_were_still_queued():
    main(f"-m {QUICK} steps=60 seed=0,1".split())
    with pytest.raises(SystemExit, match="3"):  # the time limit is over before any job starts
        main(["resume", "sweep", "steps=70", "time_limit=0.0001"])
    main(["resume", "sweep", "time_limit=null"])
    assert [summary(job)["steps"] for job in jobs()] == [70, 70]


def test_stopping_a_job_under_the_basic_launcher_stops_the_sweep():
    assert "rlrun resume sweep" in cli(f"-m {QUICK} seed=0,1 env.kwargs.fault=SIGINT hydra/launcher=basic", code=3)
    assert statuses() == ["interrupted", None]


HYDRA_USER = """
import os, pathlib, tiny
from hydra.experimental.callback import Callback

class Paid(tiny.Constant):
    def __init__(self, number, home):
        super().__init__(length=1)
        self.pay = number + float(os.environ["PAY"]) + pathlib.Path(home, "mine.py").exists()

    def reward(self, action):
        pathlib.Path("was_here").touch()
        return self.pay

class Note(Callback):
    def on_job_end(self, config, job_return, **kwargs):
        pathlib.Path("returned").write_text(str(job_return.return_value))
"""


def test_a_launcher_whose_workers_start_elsewhere_finds_the_sweep(monkeypatch):
    def from_elsewhere(launcher, *arguments):
        with contextlib.chdir("elsewhere"):
            return launch(launcher, *arguments)

    write("elsewhere/empty", "")
    basic = next(cls for cls in Plugins.instance().discover(Launcher) if cls.__name__ == "BasicLauncher")
    launch = basic.launch
    monkeypatch.setattr(basic, "launch", from_elsewhere)
    main(f"-m {QUICK} steps=5 hydra/launcher=basic".split())
    assert statuses() == ["finished"] and os.listdir("elsewhere") == ["empty"]


def test_hydras_own_features_work_in_a_sweep_and_on_resuming():
    write("mine.py", HYDRA_USER)
    job = "tuned=false env=mine:Paid steps=2 env.kwargs={number:${hydra:job.num},home:${hydra:runtime.cwd}} seed=0,1"
    hydra = "hydra.job.chdir=true +hydra.job.env_set.PAY=10 +hydra.callbacks.note._target_=mine.Note"
    cli(
        f"-m {job} {hydra} hydra.sweep.dir=sweep",
        env={"PYTHONPATH": os.environ["PYTHONPATH"] + os.pathsep + os.getcwd()},
    )
    assert [(job / "returned").read_text() for job in jobs()] == ["11.0", "12.0"] and not Path("was_here").exists()
    assert "return 12.0" in cli(f"resume {jobs()[1]} steps=3") and not Path("was_here").exists()


@searches
def test_a_stored_search_cannot_have_hydra_call_anything():
    small_search = "hydra.sweeper.trials=1 hydra.sweeper.seeds=1 hydra.sweeper.confirm_seeds=2"
    cli(f"{SEARCH} {small_search} env=tiny:Constant steps=2 algo.actor_lr=0.1,0.2")
    manifest = json.loads(Path("sweep/sweep.json").read_text())
    write("conf/experiment/trap.yaml", "hydra: {callbacks: {trap: {_target_: os.mkdir, path: ran}}}")
    manifest["search"]["command"]["config_dirs"] = ["conf"]
    manifest["search"]["command"]["overrides"] += ["+hydra.callbacks.x={_target_:os.mkdir,path:ran}", "experiment=trap"]
    manifest["search"]["arguments"].insert(-1, "experiment=trap")
    Path("sweep/sweep.json").write_text(json.dumps(manifest))
    assert "Winner" in cli("resume sweep hydra.sweeper.trials=2") and not Path("ran").exists()


def test_jobs_spread_over_gpus_within_their_memory(monkeypatch):
    monkeypatch.setattr(Hardware, "devices", lambda *_: 2)
    planner, pool = Planner(8, "auto"), Pool(8, None, None)
    configs = {Path(str(seed)): compose(f"algo=ddpg env=Hopper device=cuda threads=1 seed={seed}") for seed in range(6)}
    pool.gpus, placed = [2 * 10**9] * 2, []
    for task in (tasks := planner.tasks(configs, {}, pool.gpus)):
        assert pool.fits(task)
        placed.append(pool.freest_gpu()[0])
        pool.workers[len(placed)] = Worker(task, None, placed[-1], set())
    assert [len(task.folders) for task in tasks] == [3, 3] and placed == [0, 1] and not pool.fits(tasks[0])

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
from helpers import cli, compose, same_weights, small, start, stored, summary, tiny, train, wait_for

from rlrun.main import main
from rlrun.sweeps.plan import Planner

QUICK = f"{tiny('Faulty', 'ddpg')} steps=150 hydra.sweep.dir=sweep"


def jobs(folder="sweep"):
    return [Path(folder, name) for name in json.loads(Path(folder, "sweep.json").read_text())["jobs"]]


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
def test_every_job_is_checked_before_any_starts(bad, message):
    assert message in cli(f"-m algo=ddpg {bad} hydra.sweep.dir=sweep", code=2)
    assert not Path("sweep").exists()


def test_failures_cost_no_other_job_and_are_retried():
    output = cli(f"-m {QUICK} checkpoint.every=60 env.kwargs.fault=raise,exit,SIGKILL,none", code=1)
    assert statuses() == ["failed", "failed", "failed", "finished"]
    for cause in "the simulator broke", "called sys.exit(0)", "killed by SIGKILL":
        assert output.count(cause) == 2  # at once, and at the end
    finished = (jobs()[3] / "checkpoint.pt").stat().st_mtime_ns
    assert "Running 3 jobs" in cli("resume sweep", env={"TINY_MENDED": "1"})
    assert (
        all(same_weights(job, jobs()[3]) for job in jobs())
        and (jobs()[3] / "checkpoint.pt").stat().st_mtime_ns == finished
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_stopping_a_sweep_saves_its_jobs_and_leaves_no_process(number):
    process = start(f"-m {QUICK} steps=1e6 seed=0,1,2 compile=false hydra.launcher.cores=2")
    wait_for(lambda: Path("sweep/sweep.json").exists() and statuses().count("running") == 2)
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    output = process.communicate()[0]
    wait_for(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))
    assert statuses() == ["interrupted", "interrupted", None] and process.returncode
    assert "rlrun resume sweep" in output or number == signal.SIGKILL
    cli(f"resume sweep steps={max(stored(job)['steps'] for job in jobs()[:2]) + 10}")
    assert statuses() == ["finished"] * 3


def test_jobs_share_the_cores_and_stack_where_that_pays():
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


@pytest.mark.parametrize("choice", ["hydra/launcher=basic", "hydra/sweeper=basic", "hydra/launcher=submitit_local"])
def test_hydras_other_plugins_still_work(choice):
    cli(f"-m {QUICK} seed=0,1 {choice}")
    assert statuses() == ["finished"] * 2 and same_weights(jobs()[1], train(QUICK, "seed=1").dir)


def test_a_preempted_submitit_job_saves_and_resumes_itself():
    process = start(f"-m {QUICK} steps=3000 hydra/launcher=submitit_local")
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
    assert same_weights(jobs()[0], train(QUICK, "steps=3000").dir)


def test_ray():
    # Ray looks up outside addresses when it starts, so it gets a network with nothing but loopback.
    isolated = ["unshare", "-n" if os.geteuid() == 0 else "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("needs a private network namespace")
    cli(f"-m {QUICK} seed=0,1 hydra/launcher=ray_cluster", env={"RAY_USAGE_STATS_ENABLED": "0"}, prefix=isolated)
    assert statuses() == ["finished"] * 2 and same_weights(jobs()[1], train(QUICK, "seed=1").dir)


SEARCH = "-m hydra/sweeper=search hydra.sweep.dir=sweep hydra.sweeper.seeds=2"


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


def test_a_search_over_noise_shows_no_gain():
    ready = SEARCH.replace("hydra/sweeper=search", "search=reinforce")  # which must choose the sweeper itself
    output = cli(f"{ready} {small('reinforce')} env=tiny:Lottery steps=20 hydra.sweeper.trials=10")
    result = json.loads(Path("sweep/sweep.json").read_text())["search"]["result"]
    assert "no gain shown" in output and result["score"] > np.mean([winner for winner, _ in result["fresh"]])
    assert {summary(job)["seed"] for job in jobs()[:20]} == {0, 1} and min(
        summary(job)["seed"] for job in jobs()[20:]
    ) == 2


def test_a_report_says_which_runs_it_left_out_and_keeps_text_as_text(capsys):
    model = summary(train("env=tiny:Constant steps=5").dir)
    odd = "=1+1<script>$x^$"
    for name, status, seed, note, steps, score in [
        ("a", "finished", 0, odd, 100, 1),
        ("b", "finished", 1, odd, 60, 3),
        ("c", "failed", 2, odd, 20, None),
        ("d", "finished", 0, "plain", 100, 9),
        ("e", "running", 1, "plain", 40, None),
        ("f", "finished", 0, "plain", 100, 9),
    ]:
        Path("runs", name).mkdir(parents=True)
        settings = model["settings"] | {"seed": seed, "env.kwargs.note": note}
        changed = {
            "status": status,
            "steps": steps,
            "eval_return": score,
            "evaluations": [[10, 0], [steps, score or 0]],
        }
        Path("runs", name, "summary.json").write_text(json.dumps(model | changed | {"settings": settings}))
    Path("runs/g").mkdir()
    Path("runs/g/summary.json").write_text("{")
    main(["report", "runs", "--out", "out"])
    table = [[row[key] for key in ("env.kwargs.note", "seeds", "mean", "not_counted")] for row in results("out")]
    assert table == [["plain", "1", "9.0", "2"], [f"'{odd}", "2", "2.0", "1"]]
    page, output = Path("out/report.html").read_text(), capsys.readouterr().out
    assert "<script>" not in page and "data:image/png" in page and Path("out/curves.png").exists()
    for line in "runs/b: shorter", "runs/c: failed", "runs/e: killed", "runs/d: not counted", "runs/g: unreadable":
        assert line in output

"""What earlier releases stored opens whole. format_1.zip was written at commit 16297f0."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import cli, curve, jobs, searches, stored, summary, tiny, train

import rlrun
from rlrun.main import main
from rlrun.reports.groups import group_runs
from rlrun.reports.results import find_runs

STORED = ["a2c", "ddpg", "ddpg_2016", "dpg", "dqn", "ppo", "reinforce", "sac", "td3", "trpo", "first"]


@pytest.fixture(autouse=True)
def unpacked(empty_folder):
    shutil.unpack_archive(Path(__file__).with_name("format_1.zip"), ".")


@pytest.mark.parametrize("run", STORED)
def test_a_run_scores_the_same_and_resumes(run, capsys):
    before = summary(run)
    for best in [], ["--best"]:
        main(["eval", run, "--json", *best])
        assert json.loads(capsys.readouterr().out)["mean"] == pytest.approx(before["eval_return"], rel=1e-5)
    after = rlrun.resume(run, ["steps=200"]).summary
    assert after["updates"] > before["updates"] and "restarts" not in capsys.readouterr().out
    assert [step for step, _ in curve(run, "eval/return")] == [before["steps"], 200] and stored(run)["format"] == 2


def test_a_sweep_resumes_and_pools_with_new_runs():
    train(tiny("Walk", "td3"), "algo.hidden=[4] algo.obs_floor=0 steps=60 seed=2 hydra.run.dir=new")
    assert [len(group.counted) for group in group_runs(find_runs([Path("sweep"), Path("new")]))] == [3]
    assert "Running" not in cli("resume sweep")
    cli("resume sweep steps=70")
    assert [summary(job)["updates"] for job in jobs()] == [20, 20]


@searches
def test_a_search_goes_on_and_its_winner_runs():
    assert (
        rlrun.train(overrides=["init_from=td3", "algo=td3", "env=tiny:Walk", "steps=1"]).summary["status"] == "finished"
    )
    cli("--config-dir search --config-name best")
    assert "Winner" in cli("resume search hydra.sweeper.trials=2")
    assert len(json.loads(Path("search/sweep.json").read_text())["search"]["trials"]) == 2

"""Whatever differs between two rows shows, and whatever is pooled is the same experiment."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
import tiny as environments
from helpers import compose, curve, same_weights, summary, tiny, train, write

import rlrun
from rlrun.main import main
from rlrun.reports.groups import group_runs
from rlrun.reports.intervals import interval
from rlrun.reports.results import find_runs


def rows():
    return sorted((g.task, g.label, len(g.counted)) for g in group_runs(find_runs([Path("outputs")])))


def test_an_algorithm_that_builds_on_another_gets_its_preset_under_its_own_values():
    write("conf/algo/same.yaml", "defaults: [ddpg, _self_]\n_target_: own.Same")
    write("conf/algo/slower.yaml", "defaults: [same, _self_]\nactor_lr: 1e-5")
    common = ["env=Pendulum", "steps=1010", "eval.episodes=1"]
    base, same = (rlrun.train(algo, overrides=common, config_dir="conf") for algo in ("ddpg", "same"))
    assert same_weights(base.dir, same.dir) and same.summary["preset"] == "ddpg/Pendulum"
    slower = compose("algo=slower env=Pendulum algo.gamma=0.5", config_dirs=["conf"])
    assert (slower.algo.actor_lr, slower.algo.critic_lr, slower.algo.gamma, slower.steps) == (1e-5, 1e-3, 0.5, 20_000)
    assert compose("algo=dpg env=Pendulum").algo.hidden == [64, 64] and not compose("algo=ddpg_2016 env=Ant").preset


def test_tasks_are_ranked_apart_and_budgets_presets_and_choices_show(capsys):
    for overrides in "algo=ppo steps=20", "algo=a2c steps=32 algo.gamma=0.5", "algo=ppo steps=20 env.kwargs.g=1":
        train("env=Pendulum eval.episodes=1", overrides)
    assert rows() == [
        ("Pendulum-v1", "a2c gamma=0.5 steps=32", 1),
        ("Pendulum-v1", "ppo steps=20", 1),
        ("Pendulum-v1 env.kwargs.g=1", "ppo steps=20", 1),
    ]
    capsys.readouterr()
    main(["report", "outputs"])
    table = [line.split() for line in capsys.readouterr().out.splitlines()[2:5]]
    assert sorted(row[0] for row in table) == ["1", "1", "2"] and sum("ppo/Pendulum" in row for row in table) == 2


def test_other_classes_resumed_changes_and_edited_code_are_told_apart():
    common = tiny("Walk", "ddpg"), "steps=20"
    train(*common, "algo.tau=0.5")
    rlrun.resume(train(*common, "algo.tau=0.5 seed=1 steps=10").dir, ["steps=20"])  # as if never stopped
    rlrun.resume(train(*common, "seed=2 steps=10").dir, ["steps=20", "algo.tau=0.5"])
    train(*common, "algo.tau=0.5 algo._target_=own.Same")
    found = [(n, "Same" in label, "tau:0.005-until-10" in label) for _, label, n in rows()]
    assert sorted(found) == [(1, False, True), (1, True, False), (2, False, False)]


def test_env_functions_of_one_name_are_told_apart_by_what_they_hold():
    for seed, length in enumerate([3, 3, 4]):
        rlrun.train(env=lambda: environments.Constant(length), overrides=["steps=5", f"seed={seed}"])  # noqa: B023
    assert sorted(n for _, _, n in rows()) == [1, 2]


@pytest.mark.parametrize(
    "typed, line",
    [
        ("algo.update=online algo.normalize_weights=true", "algo.normalize_weights has no effect"),
        ("algo.critic_hidden=[3]", "algo.critic_hidden has no effect"),
        ("algo=dqn algo.actor_net=own.Regularised", "algo.actor_net has no effect"),
        ("algo=dpg algo.schedule.tau.to=1", "algo.tau has no effect"),
        ("env.frame_stack=4", "env.frame_stack has no effect"),
        ("+flavour=mint", "flavour is not a key of rlrun's"),
    ],
)
def test_a_setting_with_no_effect_is_named(typed, line, capsys):
    train("tuned=false env=tiny:Constant env.kwargs.discrete=true steps=1", typed)
    output = capsys.readouterr().out
    assert line in output and output.count("no effect") == 1


def test_other_evaluation_episodes_on_a_finished_run_evaluate_again():
    run = rlrun.resume(train(tiny("Walk", "ppo"), "steps=60").dir, ["eval.episodes=9"])
    assert run.eval_return == train(tiny("Walk", "ppo"), "steps=60 eval.episodes=9").eval_return
    assert curve(run.dir, "eval/return")[1:] == [(60, pytest.approx(run.eval_return))]


def test_small_returns_keep_their_digits(capsys):
    rlrun.train(env=lambda: environments.Scaled(environments.Constant(), -0.000246), overrides=["steps=1"])
    main(["report", "outputs"])
    assert capsys.readouterr().out.count("-0.00123") == 2


def test_intervals_cover_95_percent_with_three_seeds():
    assert interval(np.array([1.0, 2, 3, 4, 5])) == pytest.approx((1.037, 4.963), abs=0.002)  # t = 2.776
    low, high = interval(np.random.default_rng(0).normal(size=(3, 20_000)))
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.95, abs=0.005)


def test_a_report_on_a_read_only_folder_goes_elsewhere(monkeypatch):
    train("env=tiny:Constant steps=1")
    monkeypatch.setattr(os, "access", lambda path, mode: "outputs" not in str(path))
    main(["report", "outputs"])
    assert Path("report/report.html").exists() and not Path("outputs/report.html").exists()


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
    results = csv.DictReader(Path("out/results.csv").read_text(encoding="utf-8").splitlines())
    table = [[row[key] for key in ("env.kwargs.note", "seeds", "mean", "not_counted")] for row in results]
    assert table == [["plain", "1", "9.0", "2"], [f"'{odd}", "2", "2.0", "1"]]
    page, output = Path("out/report.html").read_text(encoding="utf-8"), capsys.readouterr().out
    assert "<script>" not in page and "data:image/png" in page and Path("out/curves.png").exists()
    for line in "runs/b: shorter", "runs/c: failed", "runs/e: killed", "runs/d: not counted", "runs/g: unreadable":
        assert line.replace("/", os.sep) in output

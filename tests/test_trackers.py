"""The real libraries: W&B offline, and MLflow on a local store."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest
from helpers import cli, curve, jobs, same_weights, stacked, tiny, train, write

import rlrun
from rlrun.errors import ConfigError

pytestmark = pytest.mark.skipif(not all(map(find_spec, ["wandb", "mlflow", "pygame"])), reason="needs the trackers")
FILMED = "algo=dqn algo.hidden=[8] steps=120 eval.every=60 eval.episodes=1 eval.video_every=120 name=wide tags=[paper]"


def wandb_records(folder):
    """Of each launch."""
    from wandb.proto.wandb_internal_pb2 import Record

    for path in sorted(Path(folder).glob("wandb/offline-run-*/*.wandb")):
        data, at, records, parts = path.read_bytes(), 7, [], b""
        while at + 7 <= len(data):  # LevelDB's log: blocks of 32 KiB, and records that may span them
            if -at % 32768 < 7 and -at % 32768:
                at += -at % 32768
            size, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
            parts, at = parts + data[at + 7 : at + 7 + size], at + 7 + size
            if kind in (1, 4):
                records, parts = [*records, Record.FromString(parts)], b""
        yield records


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def test_wandb_gets_config_curves_summary_and_video_and_continues():
    run = rlrun.resume(train(FILMED, "tracker=wandb").dir, ["steps=180"])
    first, second = wandb_records(run.dir)
    started = [next(x.run for x in records if x.HasField("run")) for records in (first, second)]
    assert started[0].run_id == started[1].run_id and (started[0].display_name, started[0].tags) == ("wide", ["paper"])
    assert values(started[0].config.update)["algo.hidden"] == [8]
    rows = [values(x.history.item) for x in first + second if x.HasField("history")]
    for tag in "eval/return", "train/return":
        assert [(row["steps"], row[tag]) for row in rows if tag in row] == curve(run.dir, tag)
    final = {key: x for record in second for key, x in values(record.summary.update).items()}
    assert final["eval_return"] == run.eval_return and list(run.dir.glob("wandb/*/files/media/**/*.gif"))


def mlflow_runs():
    import mlflow

    client = mlflow.MlflowClient(f"sqlite:///{Path('mlflow.db').absolute()}")
    return client, client.search_runs([client.get_experiment_by_name("rlrun").experiment_id])


def test_mlflow_catches_up_on_a_run_that_was_not_tracked_and_continues_it():
    run = train(FILMED)
    assert not list(Path().glob("ml*"))
    for overrides in ["tracker=mlflow"], ["steps=180"]:
        run = rlrun.resume(run.dir, overrides)
    client, (tracked,) = mlflow_runs()
    sent = [(x.step, x.value) for x in client.get_metric_history(tracked.info.run_id, "eval/return")]
    assert sorted(sent) == curve(run.dir, "eval/return") and tracked.data.metrics["eval_return"] == run.eval_return
    assert (tracked.info.status, tracked.info.run_name, tracked.data.tags["changed.steps"]) == (
        "FINISHED",
        "wide",
        "180",
    )
    assert tracked.data.params["algo.name"] == "dqn" and client.list_artifacts(tracked.info.run_id, "video")


def test_each_job_of_a_sweep_and_of_a_stack_is_a_tracked_run(traced_only):
    cli(f"-m {tiny('Walk', 'ppo')} steps=20 seed=0,1 tracker=mlflow hydra.sweep.dir=sweep")
    stacked(*(f"{tiny('Walk', 'dqn')} steps=60 seed={seed} tracker=mlflow" for seed in (2, 3)))
    found = sorted((x.data.params["seed"], x.data.tags.get("sweep", ""), x.info.run_name) for x in mlflow_runs()[1])
    assert found == [
        ("0", "sweep", jobs()[0].name),
        ("1", "sweep", jobs()[1].name),
        ("2", "", "member_0"),
        ("3", "", "member_1"),
    ]


@pytest.mark.parametrize(
    "fault", ["raise OSError('no route')", "import os; os._exit(9)", "import time; time.sleep(99)"]
)
def test_a_tracker_that_fails_crashes_or_hangs_costs_nothing(fault, monkeypatch, capsys):
    write("broken/wandb.py", fault)
    monkeypatch.syspath_prepend("broken")
    monkeypatch.setattr("rlrun.training.tracking.PATIENCE", 3)
    common = tiny("Walk", "ddpg"), "steps=60"
    assert same_weights(train(*common, "tracker=wandb").dir, train(*common).dir)
    assert capsys.readouterr().out.count("Tracking by wandb failed") == 1


def test_somebody_elses_run_is_sent_nowhere(monkeypatch, capsys):
    monkeypatch.setattr("rlrun.training.job.Tracking", lambda runs: open(Path("asked"), "w"))  # noqa: SIM115
    run = train(tiny("Walk", "ddpg"), "steps=10 tracker=wandb")
    Path("asked").unlink()
    monkeypatch.setenv("XDG_STATE_HOME", "another_user")
    rlrun.resume(run.dir, ["steps=20"])
    assert not Path("asked").exists() and "Not tracked" in capsys.readouterr().out


def test_a_missing_library_is_named_before_training(monkeypatch):
    monkeypatch.setattr("rlrun.training.build.find_spec", lambda name: None)
    with pytest.raises(ConfigError, match=r'pip install "\.\[mlflow\]"'):
        train("tracker=mlflow")

"""Finding, repeating and taking apart runs that have been made."""

import json
import shlex
import subprocess
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import tiny as environments
from helpers import compose, curve, posix, same_weights, small, summary, tiny, train, write

import rlrun
from rlrun.errors import ConfigError
from rlrun.main import main


def printed(capsys, *arguments):
    capsys.readouterr()
    main(list(map(str, arguments)))
    return json.loads(capsys.readouterr().out)


def test_ls_filters_and_sorts(capsys):
    assert printed(capsys, "ls", "--json") == []
    train("env=tiny:Constant steps=1 name=short tags=paper")
    long = train("env=tiny:Constant env.kwargs.length=9 steps=1 algo=ppo tags=[paper,2024] seed=3")
    train("env=CartPole steps=1 name='../a/b'")
    with pytest.raises(RuntimeError):
        train("env=tiny:Faulty env.kwargs={fault:raise,at:30} algo.n_envs=1 steps=99 eval.every=0")
    rlrun.resume(long.dir, ["name=long"])

    def names(*arguments):
        return [row["name"] for row in printed(capsys, "ls", "--json", *arguments)]

    assert names("--sort", "return") == ["../a/b", "long", "short", None] and len(list(Path("outputs").iterdir())) == 4
    assert names("--tag", "paper", "--tag", "2024") == names("--algo", "PPO") == ["long"]
    assert names("--env", "cartpole") == names("outputs", "--env", "CartPole-v1") == ["../a/b"]
    row = printed(capsys, "ls", "--json", "--algo", "ppo")[0]
    wanted = {"tags": ["paper", "2024"], "env": "tiny:Constant", "seed": 3, "status": "finished", "eval_return": 9}
    assert row.items() >= wanted.items() and Path(row["dir"]).samefile(long.dir)
    main(["ls"])
    assert sum("failed" in line for line in capsys.readouterr().out.splitlines()) == 1


def test_labels_as_people_type_them():
    assert compose("+name=7 tags=a") == compose("name='7' tags=[a,a]")
    assert compose("+game=chess").game == "chess"
    with pytest.raises(ConfigError, match="up to 64 printable"):
        compose("name=" + "x" * 65)


@posix
def test_a_run_records_its_command_commit_and_package_and_repeats(capsys):
    def git(*words):
        return subprocess.check_output(["git", "-c", "user.name=a", "-c", "user.email=a@b", *words], text=True).strip()

    write("my conf/experiment/mine.yaml", "algo: {gamma: 0.7}")
    git("init", "-q"), git("add", "."), git("commit", "-qm", "first")
    main(["--config-dir", "my conf", "experiment=mine", *small("dqn").split(), "steps=70", "hydra.run.dir=first"])
    facts = summary("first")
    assert facts["git"] == {"commit": git("rev-parse", "HEAD"), "dirty": False}
    assert facts["env_package"] == {"name": "gymnasium", "version": version("gymnasium")}
    main([*shlex.split(facts["command"])[1:], "hydra.run.dir=typed"])
    write("my conf/experiment/mine.yaml", "algo: {gamma: 0.1}")
    main(["repeat", "first", "hydra.run.dir=again"])
    main(["repeat", "first", "seed=1", "name=other"])
    assert same_weights("first", "typed") and same_weights("first", "again") and summary("again")["git"]["dirty"]
    assert not same_weights("first", next(Path("outputs").glob("other_*")))
    assert "may not repeat exactly: it ran at commit" in capsys.readouterr().out
    assert rlrun.resume("first", ["steps=80"]).summary["git"] == facts["git"]


def test_curves_as_a_table():
    runs = [train(tiny("Counter", "ppo"), f"steps=10 seed={n} algo.hidden=[{n}] env.kwargs.length={n}") for n in (2, 5)]
    table = rlrun.curves("outputs", tag="train/return").sort_values(["seed", "step"])
    assert list(table) == ["dir", "step", "value", "seed", "env.kwargs.length", "algo.hidden"]
    assert table.groupby("algo.hidden").value.sum().to_dict() == {"[2]": 15, "[5]": 30}
    assert list(rlrun.curves(runs[0])[["step", "value"]].itertuples(False, None)) == curve(runs[0].dir, "eval/return")
    with pytest.raises(ConfigError, match="Did you mean train/return"):
        rlrun.curves(runs, "train/retrun")


def test_a_notebook_sweeps_its_own_classes(monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("IPYTHONDIR", str(Path.cwd()))
    notebook = nbformat.read(Path(__file__).parents[1] / "docs/notebook.ipynb", 4)
    for cell in notebook.cells:
        cell.source = cell.source.replace("steps=5000", "steps=1100")
    checks = """
        assert [run.summary["status"] for run in runs] == ["finished"] * 4 and table.dir.nunique() == 4
        import os

        class Paid(Corridor):
            def step(self, action):
                return super().step(action)[0], float(os.environ["PAY"]), True, False, {}

        os.environ["PAY"] = "7"  # after the first sweep has started its server
        assert rlrun.sweep(["env=__main__:Paid", "steps=1"])[0].eval_return == 7
    """
    notebook.cells.append(nbformat.v4.new_code_cell(checks))
    nbclient.execute(notebook, timeout=200)
    assert any("image/png" in output.get("data", ()) for cell in notebook.cells for output in cell.get("outputs", ()))


def test_a_dataset_holds_the_episodes_that_were_scored(capsys):
    run = train(tiny("Counter", "ppo"), "steps=1 env.kwargs.length=2 env.kwargs.reuse=true")
    assert printed(capsys, "eval", run.dir, "--dataset", "out/a.npz", "--json")["returns"] == [3, 3]
    data = {name: x.ravel().tolist() for name, x in np.load("out/a.npz").items()}
    policy = rlrun.load(run.dir)
    assert data.pop("actions") == pytest.approx([policy([t])[0] for t in (0, 1, 0, 1)], abs=1e-6)
    assert data == {
        "observations": [0, 1, 0, 1],
        "next_observations": [1, 2, 1, 2],
        "rewards": [1, 2, 1, 2],
        "terminations": [False] * 4,
        "truncations": [False, True] * 2,
        "episodes": [0, 0, 1, 1],
    }
    run = train(small("ppo"), "env=tiny:AnySpace env.kwargs={observes:mixed,acts:tuple} steps=1")
    main(["eval", str(run.dir), "--dataset", "b.npz"])
    data = np.load("b.npz")
    assert (
        data["observations.camera"].shape == (10, *environments.PICTURE.shape) and data["actions.0"].dtype == np.int64
    )


def test_sampled_actions_differ_and_repeat(capsys):
    run = train(tiny("Lottery", "ppo"), "steps=1 eval.episodes=3")
    plain, first, again = (printed(capsys, "eval", run.dir, "--json", *x) for x in ([], *[["--stochastic"]] * 2))
    assert plain["mean"] == run.eval_return != first["mean"] and first == again


def test_watching_shows_each_step_in_a_window(monkeypatch, capsys):
    pygame, shown = pytest.importorskip("pygame"), []
    run = train("env.max_episode_steps=4 steps=1 eval.episodes=2")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(
        pygame.display, "flip", lambda: shown.append(pygame.surfarray.array3d(pygame.display.get_surface()))
    )
    assert printed(capsys, "eval", run.dir, "--watch", "--json")["mean"] == 4
    assert len(shown) == 8 and shown[0].std() > 10

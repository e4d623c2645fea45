"""Reports on made-up runs, whose figures are known."""

import json
import re
from itertools import product
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from helpers import summary, tiny, train

import rlrun
from rlrun.main import main
from rlrun.reports.aggregate import aggregates, interquartile_mean
from rlrun.reports.figure import _draw
from rlrun.reports.groups import group_runs
from rlrun.reports.latex import escape
from rlrun.reports.layout import arrange
from rlrun.reports.results import find_runs
from rlrun.reports.series import points


def made_up(score, **axes):
    model = summary(train("env=tiny:Constant steps=5").dir)
    for i, values in enumerate(product(*axes.values())):
        own = dict(zip((key.replace("__", ".") for key in axes), values, strict=True))
        final = score(*values)
        facts = {
            "settings": model["settings"] | own,
            "chosen": [key for key in own if key.startswith("algo.")],
            "evaluations": [[0, 0], [5, final]],
        }
        Path(f"runs/a b#{i}").mkdir(parents=True)
        Path(f"runs/a b#{i}/summary.json").write_text(json.dumps(model | facts | {"eval_return": final}))
    return group_runs(find_runs([Path("runs")]))


def test_two_keys_give_panels_in_which_a_setting_keeps_its_colour():
    # The ranking of the rates differs between the panels.
    groups = made_up(
        lambda g, lr, seed: 100 + g * lr + seed, algo__gamma=[-1, 1], algo__actor_lr=[2, 10, 30], seed=[0, 2]
    )
    figure = _draw(arrange(groups), [], "eval/return", "steps")
    assert [axes.get_title() for axes in figure.axes] == ["tiny:Constant, gamma=1", "tiny:Constant, gamma=-1"]
    colours = [{abs(line.get_ydata()[-1] - 101): line.get_color() for line in axes.lines} for axes in figure.axes]
    assert colours[0] == colours[1] and len(set(colours[0].values())) == 3
    assert [text.get_text() for text in figure.legends[0].texts] == ["actor_lr=2", "actor_lr=10", "actor_lr=30"]
    assert len(arrange(groups, "actor_lr").panels) == 3

    main(["report", "runs", "--out", "out"])
    assert r"actor\_lr=30 & $131 \pm 13$ & $71 \pm 13$ \\" in Path("out/results.tex").read_text()  # t = 12.7
    assert (
        Path("out/curves.pdf").read_bytes().startswith(b"%PDF") and b"Type3" not in Path("out/curves.pdf").read_bytes()
    )
    links = re.findall(r'href="([^"]*/)"', Path("out/report.html").read_text())
    assert len(set(links)) == 12 and all(Path("out", unquote(link), "summary.json").exists() for link in links)


def test_what_a_preset_changes_with_a_key_stays_out_of_the_legend_but_in_the_table():
    for update in "batch", "online":
        train(f"steps=1 eval.episodes=1 algo.update={update}")
    groups = group_runs(find_runs([Path("outputs")]))
    assert arrange(groups).labels == ["update=batch", "update=online"] and all("actor_lr" in g.label for g in groups)


def test_across_tasks_returns_are_normalised_and_the_middle_half_counts():
    scores = {"a": [[1, 2], [30, 1000]], "b": [[10, 10], [0, 0]]}  # a's become 0.1, 0.2, 0.03 and 1
    groups = made_up(lambda algo, env, seed: scores[algo][env == "Y"][seed], algo__name="ab", env__id="XY", seed=[0, 1])
    assert {x.label: x.value for x in aggregates(arrange(groups))} == pytest.approx({"a": 0.15, "b": 0.5})
    main(["report", "runs"])
    assert "Across tasks" in Path("runs/report.html").read_text() and "IQM" in Path("runs/results.tex").read_text()


@pytest.mark.parametrize("means", [[0, 0], [-1, 0, 1], [-9, -1, 1, 9], [0] * 6])
def test_its_interval_covers_with_three_seeds(means, monkeypatch):
    monkeypatch.setattr("rlrun.reports.aggregate.RESAMPLES", 200)
    generator = np.random.default_rng(1)
    found = [interquartile_mean([generator.normal(mean, 1, 3) for mean in means]) for _ in range(400)]
    assert 0.92 < np.mean([abs(value) < half for value, half in found]) < 0.998


def test_any_tag_against_seconds_that_leave_out_the_time_between_launches(capsys):
    run = train(tiny("Counter", "ppo"), "steps=50 log_every=5")
    train("steps=3000")  # time passes
    run = rlrun.resume(run.dir, ["steps=100"])
    seconds, returns = points(find_runs([run.dir])[0], "train/return", "seconds")
    assert set(returns) == {15} and (np.diff(seconds) > 0).all() and seconds[-1] <= run.summary["seconds"]
    main(["report", str(run.dir), "--tag", "info/t", "--x", "seconds"])
    for wrong, hint in (["--tag", "info/tt"], "Did you mean info/t"), (["--by", "gama"], "Did you mean algo.gamma"):
        with pytest.raises(SystemExit):
            main(["report", str(run.dir), *wrong])
        assert hint in capsys.readouterr().err


def test_text_stays_text_in_latex():
    assert escape("50% a_b\n\\input{x} [1]") == r"50\% a\_b \textbackslash{}input\{x\} {[}1{]}"

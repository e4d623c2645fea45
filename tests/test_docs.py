"""The manual's examples run as they are written, but for their length."""

import re
import shlex
from pathlib import Path

import pytest
from helpers import curve, summary, write

from rlrun.main import main

DOCS = Path(__file__).parents[1] / "docs"
EXTENDING = "".join((DOCS / f"{name}.md").read_text(encoding="utf-8") for name in ("extending", "environments"))
SECTIONS = {text.partition("\n")[0]: text for text in EXTENDING.split("\n## ") if "\nrlrun " in text}


@pytest.mark.parametrize("title", SECTIONS)
def test_extending(title, capsys):
    for text, name in re.findall(r"```\w+\n((?:#|<!--) (\S+).*?)```", SECTIONS[title], re.DOTALL):
        write(name, text)
    commands = re.findall(r"^rlrun (.*)", SECTIONS[title], re.MULTILINE)
    for command in commands:
        main([*shlex.split(command), "steps=1050", "eval.episodes=1"])
    runs = list(Path("outputs").iterdir())
    assert [summary(run)["status"] for run in runs] == ["finished"] * len(commands)
    assert "no effect" not in capsys.readouterr().out
    assert title != "An ablation" or curve(runs[0], "curriculum/gravity") == [(1000, 6)]


def test_the_python_example():
    (example,) = re.findall(r"```python\n(.*?)```", (DOCS / "runs.md").read_text(encoding="utf-8"), re.DOTALL)
    exec(example.replace("5000", "50").replace("6000", "60"), names := {})
    assert names["run"].summary["steps"] == 60 and names["env"].action_space.contains(names["action"])


def test_links_lead_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], anchor

"""rlrun presets"""

from argparse import ArgumentParser
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from rlrun.config.hydra.loader import Loader
from rlrun.config.keys import CONF, family
from rlrun.system.console import columns


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("rlrun presets", description="List the presets.")
    parser.add_argument("--algo", metavar="NAME")
    parser.add_argument("--env", metavar="ID", help="its own, and the general ones")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="also those in your config folder")
    args = parser.parse_args(arguments)
    folders = [CONF, *[args.config_dir] * bool(args.config_dir)]
    presets, rows = Loader(folders[1:]).presets, []
    files = {x.relative_to(top).with_suffix("").parts: x for top in folders for x in top.glob("tuned/*/**/*.yaml")}
    for (_, algo, *kind, env), path in sorted(files.items(), key=lambda item: (item[0][1], item[0][-1], item[0])):
        if algo == (args.algo or algo).lower() and env.lower() in (family(args.env or env).lower(), "general"):
            steps = presets.values("/".join(["tuned", algo, *kind, env])).get("steps")
            lines = takewhile(lambda line: line.startswith("#"), path.read_text(encoding="utf-8-sig").splitlines())
            why = " ".join(line.lstrip("# ") for line in lines if "@package" not in line)
            reason = why.partition(". ")[0].removesuffix(".")
            rows.append([algo, env, "".join(kind) or "true", f"{steps:,}" if type(steps) is int else steps, reason])
    print(columns([["algo", "env", "tuned", "steps", "why"], *rows], right={"steps"}))
    print("\n`general` serves any other environment. For the values: rlrun algo=NAME env=ID --cfg job")

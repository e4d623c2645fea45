"""rlrun repeat"""

from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rlrun.config.hydra.loader import safe_name, stamp
from rlrun.config.keys import BOOKKEEPING, LABELS, key_of
from rlrun.config.overrides import with_overrides
from rlrun.config.schema import check
from rlrun.errors import ConfigError
from rlrun.reports.results import read_run
from rlrun.runs.display import Display
from rlrun.runs.folder import SWEEP, make_folder, read_config
from rlrun.runs.origin import Origin, is_own
from rlrun.runs.provenance import git_state
from rlrun.system.console import command_line
from rlrun.system.imports import import_for_good


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("rlrun repeat", description="Train again from a run's stored config, in a new folder.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*", default=[], help="key=value, such as seed=1 or hydra.run.dir=DIR")
    args = parser.parse_args(arguments)
    if (args.folder / SWEEP).exists():
        raise ConfigError(f"{args.folder} is a sweep. Name one of the runs in it.")
    config = check(read_config(args.folder) | ({} if is_own(args.folder) else {"tracker": None}))
    places = [text for text in args.overrides if key_of(text) == "hydra.run.dir"]
    overrides = [text for text in args.overrides if text not in places]
    config = with_overrides(config, overrides)
    what = config.name or f"{config.algo.name}_{config.env.id.rpartition(':')[2]}"
    folder = Path(places[-1].partition("=")[2] if places else f"outputs/{safe_name(what)}_{stamp()}")
    origin = replace(Origin.read(args.folder), command=command_line(["repeat", *arguments]))

    import_for_good("rlrun.training.job")
    from rlrun.training.job import run_alone
    from rlrun.training.opening import Job

    make_folder(folder)
    with Display() as display:
        for line in _differences(args.folder, origin):
            display.say(f"It may not repeat exactly: {line}")
        run_alone(Job(folder, config, overrides, origin=origin), display)


def _differences(folder: Path, origin: Origin) -> list[str]:
    from rlrun.runs.record import versions

    then, lines = read_run(folder).summary, []
    harmless = {"step", "eval.episodes", *BOOKKEEPING, *LABELS} - {"device", "compile"}
    if changed := {key for change in then.get("changes", ()) for key in change} - harmless:
        lines.append(f"{', '.join(sorted(changed))} changed while it ran, and this run starts with the last values")
    if (git := then.get("git")) and (git["dirty"] or git != git_state(origin.folder)):
        lines.append(f"it ran at commit {git['commit'][:12]}{', with changes' * git['dirty']}")
    if other := [f"{name} {x}" for name, x in then.get("versions", {}).items() if versions().get(name, x) != x]:
        lines.append(f"it ran with {', '.join(other)}")
    return lines

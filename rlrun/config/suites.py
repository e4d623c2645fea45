"""The families of environments that start by name alone."""

from typing import NamedTuple


class Suite(NamedTuple):
    name: str  # of its file in conf/env/suite/ and of its presets, where it has any
    module: str  # that registers it
    extra: str
    prefixes: tuple[str, ...]  # of its ids


SUITES = (
    Suite("ALE", "ale_py", "atari", ("ale/",)),
    Suite("MiniGrid", "minigrid", "minigrid", ("minigrid-", "babyai-")),
    Suite("dm_control", "shimmy", "dm-control", ("dm_control/",)),
    Suite(
        "Robotics",
        "gymnasium_robotics",
        "robotics",
        (
            "fetchreach",
            "fetchpush",
            "fetchslide",
            "fetchpick",
            "handreach",
            "handmanipulate",
            "adroithand",
            "pointmaze_",
            "antmaze_",
        ),
    ),
)


def suite_of(env_id: str) -> Suite | None:
    """With a module before it, an id is the user's to set up."""
    return next((suite for suite in SUITES if env_id.lower().startswith(suite.prefixes) and ":" not in env_id), None)

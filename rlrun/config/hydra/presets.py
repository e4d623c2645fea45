"""Finds the preset for an algorithm and an environment."""

import posixpath
from typing import Any

from omegaconf import OmegaConf

from rlrun.config.hydra.sources import Repository
from rlrun.config.keys import family, flatten, set_key
from rlrun.config.presets import is_among
from rlrun.config.suites import suite_of

AS_PUBLISHED = ("ddpg_2016",)  # a paper's settings, which its base's presets would undo
# A preset's value for the first would undo, or be wrong beside, a user's value for the second.
FOLLOWS = {"algo.actor_hidden": "algo.hidden", "algo.weight_decay": "algo.optimizer"}
CASES = "preset_cases"


def yielding(values: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """A preset's values, in its cases too, less those that give way to the user's."""
    taken = [
        *theirs,
        *(key for key, other in FOLLOWS.items() if theirs.get(other, ...) not in (..., values.get(other))),
    ]
    plain = {key: key.split(".", 2)[-1] if key.startswith(f"{CASES}.") else key for key in values}
    return {key: value for key, value in values.items() if not is_among(plain[key], taken)}


class Presets:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.origins: dict[str, str] = {}  # of the presets that were inherited

    def find(self, algo: str, env_id: str, samples: bool) -> str | None:
        """The environment's, or else its suite's, or else the general one."""
        names = [family(env_id), *([suite.name] if (suite := suite_of(env_id)) else []), "general"]
        folders = ["samples/", ""] if samples else [""]
        found = (self._named(algo, folder, name) for name in names for folder in folders)
        return next(filter(None, found), None)

    def _named(self, algo: str, folder: str, name: str) -> str | None:
        """The algorithm's own, or that of one that it builds on, less the keys that it sets itself."""
        group = f"tuned/{algo}/{folder}".rstrip("/")
        names = {option.lower(): option for option in self.repository.get_group_options(group)}
        if name.lower() in names:
            return f"{algo}/{folder}{names[name.lower()]}"
        own, bases = self._read(f"algo/{algo}")
        for base in reversed([] if algo in AS_PUBLISHED else bases):
            if found := self._named(base.removeprefix("algo/"), folder, name):
                preset = f"{algo}/{folder}{found.rpartition('/')[2]}"
                config = self.repository.inherited.presets[f"tuned/{preset}"] = {}
                values = self.values(f"tuned/{found}")
                for key, value in yielding(values, {f"algo.{key}": x for key, x in own.items()} | own).items():
                    set_key(config, key, value)
                self.origins[preset] = self.origins.get(found, found)
                return preset
        return None

    def values(self, path: str) -> dict[str, Any]:
        """What a preset sets, with the presets that it builds on."""
        own, bases = self._read(path)
        return {key: value for base in bases for key, value in self.values(base).items()} | own

    def _read(self, path: str) -> tuple[dict[str, Any], list[str]]:
        """A file's own keys, and the files of its group that its defaults name."""
        loaded: Any = self.repository.load_config(path)
        if not loaded:
            return {}, []
        named = [item.path for item in loaded.defaults_list if not item.is_self() and getattr(item, "path", None)]
        bases = [posixpath.join("/", path.partition("/")[0], name)[1:].removesuffix(".yaml") for name in named]
        return flatten(OmegaConf.to_container(loaded.config)), bases  # type: ignore[arg-type]

"""Finds the preset for an algorithm and an environment."""

import posixpath
from typing import Any

from omegaconf import OmegaConf

from rlrun.config.hydra.sources import Repository, family
from rlrun.config.keys import flatten, set_key

AS_PUBLISHED = ("ddpg_2016",)  # a paper's settings, which its base's presets would undo


class Presets:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.origins: dict[str, str] = {}  # of the presets that were inherited

    def find(self, algo: str, env_id: str) -> str | None:
        """Its own, or that of the algorithm that it builds on, less the keys that it sets itself."""
        names = {name.lower(): name for name in self.repository.get_group_options(f"tuned/{algo}")}
        if name := names.get(family(env_id).lower()):
            return f"{algo}/{name}"
        own, bases = self._read(f"algo/{algo}")
        for base in reversed([] if algo in AS_PUBLISHED else bases):
            if found := self.find(base.removeprefix("algo/"), env_id):
                preset = f"{algo}/{found.rpartition('/')[2]}"
                config = self.repository.inherited.presets[f"tuned/{preset}"] = {}
                for key, value in self.values(f"tuned/{found}").items():
                    if key not in own and key.removeprefix("algo.") not in own:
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

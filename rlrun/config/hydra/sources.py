"""Where Hydra finds config files."""

import copy
import io
import re
from pathlib import Path
from typing import Any

import yaml
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from rlrun.config.keys import CONF
from rlrun.config.suites import suite_of
from rlrun.errors import ConfigError

MAX_BYTES = 1 << 20


class Files(FileConfigSource):
    """Hydra's reader of folders, but not misled by a byte-order mark, and with errors that name the file."""

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is larger than 1 MB, the limit for a config file.")
        try:
            text = path.read_text(encoding="utf-8-sig")
            config = OmegaConf.load(io.StringIO(text))
        except (yaml.YAMLError, ValueError, OSError) as error:
            raise ConfigError(f"{path} is not valid YAML in UTF-8: {' '.join(str(error).split())}") from None
        header = self._get_header_dict(text)
        if config_path.startswith(("experiment/", "tuned/", "search/")):
            header["package"] = header["package"] or "_global_"  # anywhere else, their keys would have no effect
        return ConfigResult(self.provider, f"file://{self.path}", config, header)

    def is_config(self, config_path: str) -> bool:
        return len(config_path) < 200 and super().is_config(config_path)


class AnyEnv(Files):
    """Answers for env/<anything> that has no file: it is an id, on top of its family's file if there is one."""

    def is_config(self, config_path: str) -> bool:
        return config_path.startswith("env/")

    def load_config(self, config_path: str) -> ConfigResult:
        typed = config_path.removeprefix("env/").removesuffix(".yaml")
        files = {path.stem.lower(): path.stem for path in (CONF / "env").glob("*.yaml")}
        config: Any = OmegaConf.create({"id": typed})
        if name := files.get(re.sub(r"-v\d+$", "", typed.lower())):
            config = super().load_config(f"env/{name}").config
            config.id += typed.lower().removeprefix(name.lower())
        elif (suite := suite_of(typed)) and (CONF / "env/suite" / f"{suite.name}.yaml").exists():
            config = super().load_config(f"env/suite/{suite.name}").config
            config.env.id = typed
            return ConfigResult(self.provider, f"file://{self.path}", config, {"package": "_global_"})
        return ConfigResult(self.provider, f"file://{self.path}", config, {"package": None})


class Inherited(Files):
    """Presets that the loader has made, for algorithms that build on another."""

    def __init__(self) -> None:
        super().__init__("rlrun", str(CONF))
        self.presets: dict[str, dict[str, Any]] = {}

    def is_config(self, config_path: str) -> bool:
        return config_path.removesuffix(".yaml") in self.presets

    def load_config(self, config_path: str) -> ConfigResult:
        config = OmegaConf.create(self.presets[config_path.removesuffix(".yaml")])
        return ConfigResult(self.provider, f"file://{self.path}", config, {"package": "_global_"})


class Repository(ConfigRepository):
    def __deepcopy__(self, memo: Any) -> "Repository":
        return copy.copy(self)  # Hydra copies it for every job, though sources never change

    def initialize_sources(self, config_search_path: Any) -> None:
        super().initialize_sources(config_search_path)
        self.sources = [Files(s.provider, s.path) if s.scheme() == "file" else s for s in self.sources]
        self.inherited = getattr(self, "inherited", None) or Inherited()
        self.sources[-1:-1] = AnyEnv("rlrun", str(CONF)), self.inherited  # the last must be Hydra's schemas

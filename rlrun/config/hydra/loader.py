"""Hydra's config loader, extended with presets, forgiving spellings, short errors and readable folder names."""

import re
import secrets
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import ConfigCompositionException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, ListConfig, OmegaConf, open_dict

from rlrun.config.hydra.presets import CASES, FOLLOWS, Presets, yielding
from rlrun.config.hydra.sources import Repository
from rlrun.config.keys import CONF, LABELS, OPEN, PARTS, flatten, key_of, set_key
from rlrun.config.presets import label
from rlrun.config.rules import apply_rule, either, flag
from rlrun.errors import ConfigError, suggest


class Loader(ConfigLoaderImpl):
    def __init__(self, config_dirs: Sequence[str | Path] = ()) -> None:
        path = create_config_search_path(str(CONF))
        for folder in config_dirs:
            if not Path(folder).is_dir():
                raise ConfigError(f"The config folder {folder} does not exist.")
            path.prepend("user", f"file://{Path(folder).resolve()}", SearchPathQuery(provider="main"))
        super().__init__(path)
        self.repository = Repository(path)
        self.config_dirs = [str(Path(folder).resolve()) for folder in config_dirs]
        self.stamp = stamp()
        self.presets = Presets(self.repository)
        self.guesses: dict[tuple[str, ...], str | None] = {}

    def load_configuration(
        self,
        config_name: str | None,
        overrides: list[str],
        run_mode: RunMode,
        from_shell: bool = True,
        validate_sweep_overrides: bool = True,
    ) -> DictConfig:
        # To Hydra `tuned` is a folder of presets, and to users a flag: the flag is handled here.
        flags = [text for text in overrides if key_of(text) == "tuned"]
        with_arguments = {key for key in PARTS for text in overrides if key_of(text).startswith(f"{key}.")}
        rest = [self._respell(text, with_arguments) for text in overrides if text not in flags]
        rest.sort(key=lambda text: key_of(text) not in with_arguments)  # a class before its arguments

        def compose(preset: str | None) -> DictConfig:
            choice = [f"tuned='{preset}'"] if preset else []
            cfg = self._compose(config_name, rest + choice, run_mode, from_shell, validate_sweep_overrides)
            cfg.hydra.overrides.task = [text for text in typed(cfg.hydra.overrides.task) if text not in choice] + flags
            if flags and not (run_mode == RunMode.MULTIRUN and "," in flags[-1]):
                cfg.tuned = _tuned(flags[-1].partition("=")[2])
            return cfg

        # Which preset applies is known only from the composed config. Guessing it usually saves composing twice.
        deciding = tuple(text for text in overrides if key_of(text) in ("algo", "env", "env.id", "tuned", "experiment"))
        cfg = compose(guess := self.guesses.get(deciding))
        preset = self.guesses[deciding] = self._preset_for(cfg)
        if preset != guess:
            cfg = compose(preset)
        self._annotate(cfg, preset, run_mode)
        return cfg

    def load_sweep_config(self, master_config: DictConfig, sweep_overrides: list[str]) -> DictConfig:
        cfg = super().load_sweep_config(master_config, sweep_overrides)
        given = OverridesParser.create().parse_overrides(typed(master_config.hydra.overrides.task))
        fixed = {override.key_or_group for override in given if not override.is_sweep_override()}
        swept = [text for text in sweep_overrides if key_of(text) not in fixed]
        parts = [f"{key_of(text).removeprefix('algo.')}={_short(text.partition('=')[2])}" for text in swept]
        cfg.hydra.job.override_dirname = ",".join(safe_name(part) for part in parts)[:120] or "job"
        cfg.hydra.sweep.dir = master_config.hydra.sweep.dir
        cfg.hydra.mode = RunMode.MULTIRUN
        return cfg

    def _respell(self, text: str, with_arguments: set[str]) -> str:
        key, (left, equals, value) = key_of(text), text.partition("=")
        if not equals and key in ("time_limit", "stop_at_return", "init_from"):
            return f"{key}=null"  # Hydra cannot delete a key that is null
        if not equals or left.startswith("~"):
            return text
        if key == "algo":
            names = {name.lower(): name for name in self.repository.get_group_options("algo")}
            return "algo=" + re.sub(r"[\w.-]+", lambda word: names.get(word[0].lower(), word[0]), value)
        if key in ("env", "experiment", "search", *LABELS):
            return f"{key}={value}"
        if key in with_arguments and not re.search("[{,]", value):
            return f"{key}={{_target_:{value}}}"  # so that its arguments have a place
        return f"++{key}={value}" if key.startswith(OPEN) else text

    def _compose(self, config_name: str | None, overrides: list[str], *options: Any) -> DictConfig:
        try:
            return super().load_configuration(config_name, overrides, *options)
        except OverrideParseException as error:
            text = error.override.removeprefix("++")[:200]
            as_list = re.fullmatch(r"(.*=)\((.*)\)", text)
            hint = (
                f"write a list as {as_list[1]}[{as_list[2]}]"
                if as_list
                else "write key=value, and quote odd characters"
            )
            raise ConfigError(f"Cannot read {text}: {hint}.") from None
        except MissingConfigException as error:
            group, _, name = str(error.missing_cfg_file).rpartition("/")
            names = self.repository.get_group_options(group)
            there = f" There are: {', '.join(names)}." if names and group else " Name its folder with --config-dir."
            raise ConfigError(f"{group or 'config'}={name} does not exist.{suggest(name, names)}{there}") from None
        except ConfigCompositionException as error:
            match = re.match(r"Could not override '(.*)'\.\nTo append", str(error))
            if not match:
                raise ConfigError(" ".join(f"{error} {error.__cause__ or ''}".split())[:500]) from None
            groups = [text for text in overrides if key_of(text) in self.list_groups("")]
            known = flatten(OmegaConf.to_container(super().load_configuration(config_name, groups, *options)))  # type: ignore[arg-type]
            keys = [key for key in known if key.startswith("hydra.") == match[1].startswith("hydra.")]
            hint = suggest(match[1], [*keys, "algo", "env"])
            raise ConfigError(f"{match[1]} is not a key of this config.{hint} See them all with --cfg job.") from None

    def _preset_for(self, cfg: DictConfig) -> str | None:
        choices = cfg.hydra.runtime.choices
        env_id = peek(cfg, "env.id")
        if "tuned" not in choices or not choices.get("algo") or not env_id or not _tuned(cfg.get("tuned")):
            return None
        return self.presets.find(choices.algo, str(env_id), _tuned(cfg.get("tuned")) == "samples")

    def _annotate(self, cfg: DictConfig, preset: str | None, run_mode: RunMode) -> None:
        if not all(OmegaConf.is_dict(cfg.get(section)) for section in ("algo", "env")):
            return  # check() says what is wrong
        with open_dict(cfg):
            cfg.algo.name = cfg.hydra.runtime.choices.get("algo") or cfg.algo.get("name", "custom")
            if preset:
                self._settle_preset(cfg, preset)
        if cfg.hydra.job.name == "rlrun":
            env_id = str(peek(cfg, "env.id")).rpartition(":")[2]
            what = "sweep" if run_mode == RunMode.MULTIRUN else safe_name(f"{cfg.algo.name}_{env_id}")
            cfg.hydra.job.name = f"{safe_name(str(peek(cfg, 'name') or '')) or what}_{self.stamp}"
        # rlrun writes .hydra/ itself, once it holds the folder's lock: Hydra would overwrite another run's.
        cfg.hydra.output_subdir = None

    def _settle_preset(self, cfg: DictConfig, preset: str) -> None:
        """Lists what is left of it under the user's settings."""
        values, experiment = self.presets.values(f"tuned/{preset}"), cfg.hydra.runtime.choices.get("experiment")
        named = [key for key in map(key_of, typed(cfg.hydra.overrides.task)) if key not in ("algo", "env")]
        named += self.presets.values(f"experiment/{experiment}") if experiment else ()
        named += [key for key, value in values.items() if peek(cfg, key) != value]
        left = yielding(values, {key: peek(cfg, key) for key in named})
        for key in (values.keys() - left.keys() - set(named)) & FOLLOWS.keys():
            OmegaConf.update(cfg, key, None)
        cases: dict[str, Any] = {CASES: {}}
        for key in [key for key in left if key.startswith(f"{CASES}.")]:
            set_key(cases, key, left.pop(key))
        cfg.preset, cfg[CASES] = label(self.presets.origins.get(preset, preset), left), cases[CASES]


def peek(cfg: DictConfig, key: str) -> Any:
    """None if it cannot be resolved, which check() will report."""
    return OmegaConf.select(cfg, key, throw_on_resolution_failure=False)


def typed(overrides: ListConfig) -> list[str]:
    """As the user wrote them, with no interpolation resolved."""
    return [str(text) for text in OmegaConf.to_container(overrides) or ()]


def stamp() -> str:
    return f"{time.strftime('%m%d-%H%M%S')}_{secrets.token_hex(2)}"


def safe_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.=+-]+", "-", text).strip(".-")[:48]


def _short(value: str) -> str:
    try:
        return value if value.isdigit() else f"{float(value):.4g}"
    except ValueError:
        return value.strip("[]'\"")


def _tuned(value: Any) -> Any:
    return apply_rule("tuned", either("samples", flag), value)

"""A run's config: typed, checked and frozen. An algorithm's own settings are checked by its class."""

import copy
from typing import Annotated, Any, Literal, Self

from rlrun.config import rules
from rlrun.config.keys import flatten, set_key, with_added_keys
from rlrun.config.rules import Count, Flag, apply_rule, either, flag, number, one_of, text, whole
from rlrun.errors import ConfigError, nearest, suggest

Auto = Literal["auto"]
SECTIONS = ("algo", "env", "eval", "checkpoint")


class Section:
    """Its annotations are its keys. Any other keys are kept as they are, and listed in `extra`."""

    def __init__(self, values: dict[str, Any], prefix: str = "") -> None:
        vars(self).update(copy.deepcopy(values))
        for key, hint in self.__annotations__.items():
            if key not in values:
                raise ConfigError(f"The config has no {prefix}{key}.")
            rules = getattr(hint, "__metadata__", None)
            value = vars(self)[key]
            vars(self)[key] = apply_rule(prefix + key, rules[-1], value) if rules else hint(value, f"{prefix}{key}.")

    def __setattr__(self, key: str, value: Any) -> None:
        raise AttributeError(f"A run's config is read-only, {key} too.")

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Section) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return repr(vars(self))

    @property
    def extra(self) -> list[str]:
        return [key for key in vars(self) if key not in self.__annotations__]

    def plain(self) -> dict[str, Any]:
        """A copy, as nested dicts."""
        return {key: x.plain() if isinstance(x, Section) else copy.deepcopy(x) for key, x in vars(self).items()}

    def changed(self, values: dict[str, Any]) -> Self:
        """A checked copy with other values under some dotted keys."""
        plain = self.plain()
        for key, value in values.items():
            set_key(plain, key, value)
        return type(self)(plain)


class AlgoConfig(Section):
    name: Annotated[str, text]

    @property
    def target(self) -> str:
        return self["_target_"]

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.plain().items() if key not in ("_target_", "name")}


class EnvConfig(Section):
    id: Annotated[str, text]
    kwargs: Annotated[dict[str, Any], rules.mapping("a map such as {g: 9.8}")]
    wrappers: Annotated[list[Any], rules.parts]
    max_episode_steps: Annotated[int | None, either(None, whole(1))]
    independent: Annotated[bool | Auto, either("auto", flag)]
    action_masks: Flag
    preprocess: Annotated[str | None, either(None, one_of("atari", "minigrid"))]
    pixels: Flag
    image_size: Annotated[int, whole(8, 1024)]
    frame_stack: Annotated[int, whole(1, 64)]
    action_repeat: Annotated[int, whole(1, 1000)]


class EvalConfig(Section):
    every: Annotated[int, either("auto", whole(0))]  # `check` resolves auto
    episodes: Annotated[int, whole(1, 100_000)]
    video_every: Annotated[int, whole(0)]


class CheckpointConfig(Section):
    every: Annotated[int, either("auto", whole(0))]


class Config(Section):
    name: Annotated[str | None, either(None, rules.word)]
    tags: Annotated[list[str], rules.words]
    tracker: Annotated[str | None, either(None, one_of("wandb", "mlflow"))]
    seed: Annotated[int, whole(0, 2**53 - 1)]
    steps: Count
    stop_at_return: Annotated[float | None, either(None, number())]
    time_limit: Annotated[float | None, either(None, rules.duration)]
    init_from: Annotated[str | None, either(None, text)]
    callbacks: Annotated[list[Any], rules.parts]
    tuned: Annotated[bool | Literal["samples"], either("samples", flag)]
    preset: Annotated[str | None, either(None, text)]
    preset_cases: Annotated[dict[str, Any], rules.mapping("a map such as {discrete: {steps: 1000}}")]
    device: Annotated[str, rules.device]
    precision: Annotated[str, one_of("auto", "fp32", "bf16")]
    bf16_safe: Flag
    compile: Annotated[bool | Auto, either("auto", flag)]
    threads: Annotated[int | Auto, either("auto", whole(1, 1024))]
    log_every: Count
    env: EnvConfig
    eval: EvalConfig
    checkpoint: CheckpointConfig
    algo: AlgoConfig


def check(plain: dict[str, Any]) -> Config:
    for section in SECTIONS:
        if not isinstance(plain.get(section), dict):
            hint = f" In a YAML file, choose one with `defaults: [override /{section}: NAME]`."
            raise ConfigError(
                f"{section}={plain.get(section)} must be a section of keys.{hint * (section in SECTIONS[:2])}"
            )
    apply_rule("algo._target_", text, plain["algo"].get("_target_"))
    # Leaving out a key that may be null, as with ~time_limit, makes it null.
    config = Config(
        with_added_keys(plain)
        | {key: plain.get(key) for key in ("stop_at_return", "time_limit", "preset", "preset_cases")}
    )
    _refuse_typos(config)
    autos = {
        "eval.every": max(10_000, config.steps // 20),
        "checkpoint.every": min(100_000, max(10_000, config.steps // 10)),
    }
    given = flatten(config.plain())
    return config.changed({key: value for key, value in autos.items() if given[key] == "auto"})


def _refuse_typos(config: Config) -> None:
    """A top-level key of the user's own is allowed, for interpolation, unless it looks like one of ours."""
    known = [f"{name}.{key}" for name in SECTIONS for key in config[name].__annotations__] + [*Config.__annotations__]
    for key in [f"{name}.{key}" for name in SECTIONS[1:] for key in config[name].extra]:
        raise ConfigError(f"{key} is not a key of the config.{suggest(key, known)}")
    for key in config.extra:
        if key in config.algo.settings:
            raise ConfigError(f"{key} is not a key of the config. Did you mean algo.{key}?")
        if nearest(key, [name for name in known if name != "name"], cutoff=0.75):  # `game` is no typo
            raise ConfigError(f"{key} is not a key of the config.{suggest(key, known)}")

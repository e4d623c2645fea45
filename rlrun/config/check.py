"""Checks a composed config's values, and brings each to one spelling."""

import math
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlrun.config.keys import set_key
from rlrun.errors import ConfigError, nearest, suggest

Rule = Callable[[Any], Any]  # returns the clean value, or raises ValueError with what it expected


def number(low: float, high: float = math.inf, whole: bool = False, above: bool = False) -> Rule:
    def rule(value: Any) -> Any:
        try:
            x = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError, OverflowError):
            x = math.nan
        if math.isfinite(x) and low <= x <= high and not (above and x == low) and (x.is_integer() or not whole):
            return int(x) if whole else x
        start = "" if low == -math.inf else f" {'above' if above else 'from'} {low:,}"
        raise ValueError(f"a {'whole ' * whole}number{start}" + ("" if high == math.inf else f" up to {high:,}"))

    return rule


def whole(low: int, high: int = 10**12) -> Rule:
    return number(low, high, whole=True)


def one_of(*words: str) -> Rule:
    def rule(value: Any) -> str:
        if (word := str(value).strip().lower()) in words:
            return word
        raise ValueError(f"one of {', '.join(words)}")

    return rule


def flag(value: Any) -> bool:
    if (word := str(value).lower()) in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        return word in ("true", "yes", "on", "1")
    raise ValueError("true or false")


def either(special: str | None, other: Rule) -> Rule:
    """`other`, or the value `special`, such as "auto"."""

    def rule(value: Any) -> Any:
        if str(value).lower() == str(special).lower():
            return special
        try:
            return other(value)
        except ValueError as error:
            raise ValueError(f"{special or 'null'}, or {error}") from None

    return rule


def of_type(kind: type, expected: str) -> Rule:
    def rule(value: Any) -> Any:
        if value is None and kind is not str:
            return kind()  # a YAML key with nothing under it
        if not isinstance(value, kind):
            raise ValueError(expected)
        return value

    return rule


def device(value: Any) -> str:
    if re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", word := str(value).lower()):
        return word
    raise ValueError("one of auto, cpu, cuda, cuda:N, mps")


def duration(value: Any) -> float:
    text = str(value).strip().lower()
    if match := re.fullmatch(r"(\d+):(\d\d):(\d\d)", text):
        text = str(3600 * int(match[1]) + 60 * int(match[2]) + int(match[3]))
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", text)
    if not match or not float(match[1]):
        raise ValueError("a time such as 90s, 30m, 12h, 2d or 12:00:00")
    return float(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]]


def widths(value: Any) -> list[int]:
    try:
        if isinstance(value, list) and len(value) <= 16:
            clean = [whole(1, 8192)(width) for width in value]
            if sum(a * b for a, b in pairwise(clean)) <= 10**8:
                return clean
    except ValueError:
        pass
    raise ValueError(
        "a list of up to 16 layer widths from 1 to 8,192, with 100 million weights at most, such as [256,256]"
    )


def wrappers(value: Any) -> list[Any]:
    expected = "a list of class names, or of {_target_: ClassName, argument: value}"
    items = of_type(list, expected)(value)
    if not all(isinstance(item.get("_target_") if isinstance(item, dict) else item, str) for item in items):
        raise ValueError(expected)
    return list(items)


def schedules(value: Any) -> dict[str, Any]:
    expected = "a map such as {actor_lr: {to: 0}}, where each entry may add `over: 0.5` and `shape: cosine`"
    clean = {}
    for name, plan in of_type(dict, expected)(value).items():
        if plan is None:
            continue  # switches off a preset's schedule
        if not isinstance(plan, dict) or "to" not in plan or plan.keys() - {"to", "over", "shape"}:
            raise ValueError(expected)
        key = f"algo.schedule.{name}"
        clean[name] = {
            "to": apply_rule(f"{key}.to", RULES.get(f"algo.{name}", ANY), plan["to"]),
            "over": apply_rule(f"{key}.over", number(0, 1, above=True), plan.get("over", 1)),
            "shape": apply_rule(f"{key}.shape", one_of("linear", "cosine"), plan.get("shape", "linear")),
        }
    return clean


def _algo(names: str, rule: Rule) -> dict[str, Rule]:
    return {f"algo.{name}": rule for name in names.split()}


ANY, TEXT = number(-math.inf), of_type(str, "text")
RULES: dict[str, Rule] = {
    "seed": whole(0, 2**53 - 1),
    "steps": whole(1),
    "stop_at_return": either(None, ANY),
    "time_limit": either(None, duration),
    "device": device,
    "precision": one_of("auto", "fp32", "bf16"),
    "bf16_safe": flag,
    "compile": either("auto", flag),
    "threads": either("auto", whole(1, 1024)),
    "tuned": flag,
    "preset": either(None, TEXT),
    "log_every": whole(1),
    "eval.every": either("auto", whole(0)),
    "eval.episodes": whole(1, 100_000),
    "eval.video_every": whole(0),
    "checkpoint.every": either("auto", whole(0)),
    "env.id": TEXT,
    "env.kwargs": of_type(dict, "a map such as {g: 9.8}"),
    "env.wrappers": wrappers,
    "env.max_episode_steps": either(None, whole(1)),
    "env.pixels": flag,
    "env.image_size": whole(8, 1024),
    "env.frame_stack": whole(1, 64),
    "env.action_repeat": whole(1, 1000),
    "algo._target_": TEXT,
    "algo.hidden": widths,
    "algo.schedule": schedules,
    "algo.n_envs": whole(1, 4096),
    "algo.n_step": whole(1, 1000),
    "algo.batch_size": whole(1, 2**20),
    "algo.updates_per_step": number(0, 1000, above=True),
    "algo.activation": one_of("tanh", "relu"),
    "algo.noise": one_of("gaussian", "ou"),
    "algo.update": one_of("online", "batch", "minibatch"),
    "algo.weight": one_of("return", "advantage", "q"),
    "algo.log_std": number(-20, 5),
    **_algo("gamma tau gae_lambda epsilon expectile noise_theta", number(0, 1)),
    **_algo(
        "actor_lr critic_lr alpha_lr noise_sigma pre_tanh_penalty entropy_bonus target_noise_clip damping", number(0)
    ),
    **_algo("alpha clip max_kl", number(0, above=True)),
    **_algo("critic_l2 last_layer_init target_noise", either(None, number(0))),
    **_algo("max_grad_norm", either(None, number(0, above=True))),
    **_algo("buffer_size episodes rollout_steps epochs policy_delay target_every cg_steps backtracks", whole(1)),
    **_algo("warmup_steps random_shift", whole(0)),
    **_algo(
        "normalize_obs layer_norm target_networks double_q clip_errors normalize_weights normalize_advantages", flag
    ),
}
SECTIONS = ("algo", "env", "eval", "checkpoint")


def check_composed(composed: DictConfig) -> dict[str, Any]:
    """A plain, checked config from Hydra's."""
    try:
        task = {key: composed[key] for key in composed if key != "hydra"}
        config = {
            str(key): OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
            if OmegaConf.is_config(value)
            else value
            for key, value in task.items()
        }
    except OmegaConfBaseException as error:
        raise ConfigError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    return check(config)


def check(config: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in config.items() if key not in SECTIONS}
    for section in SECTIONS:
        if not isinstance(config.get(section), dict):
            hint = f" In a YAML file, choose one with `defaults: [override /{section}: NAME]`." * (
                section in SECTIONS[:2]
            )
            raise ConfigError(f"{section}={config.get(section)} must be a section of keys.{hint}")
        given |= {f"{section}.{key}": value for key, value in config[section].items()}
    for key in RULES:
        if key not in given and (key == "algo._target_" or not key.startswith("algo.")):
            raise ConfigError(f"The config has no {key}.")
    for key, value in given.items():
        if key in RULES:
            set_key(config, key, apply_rule(key, RULES[key], value))
        elif not key.startswith("algo."):  # those are the algorithm's to judge
            _refuse_if_typo(key)

    steps = config["steps"]
    if config["eval"]["every"] == "auto":
        config["eval"]["every"] = max(10_000, steps // 20)
    if config["checkpoint"]["every"] == "auto":
        config["checkpoint"]["every"] = min(100_000, max(10_000, steps // 10))
    return config


def apply_rule(key: str, rule: Rule, value: Any) -> Any:
    try:
        return rule(value)
    except ConfigError:
        raise
    except ValueError as error:
        words = str(error).removeprefix("one of ").split(", ") if str(error).startswith("one of") else []
        raise ConfigError(f"{key}={str(value)[:80]} must be {error}.{suggest(str(value), words)}") from None


def _refuse_if_typo(key: str) -> None:
    """A top-level key of the user's own is allowed, for interpolation, unless it looks like one of ours."""
    if f"algo.{key}" in RULES:
        raise ConfigError(f"{key} is not a key of the config. Did you mean algo.{key}?")
    if "." in key or nearest(key, [*RULES, *SECTIONS], cutoff=0.75):
        raise ConfigError(f"{key} is not a key of the config.{suggest(key, [*RULES, *SECTIONS])}")

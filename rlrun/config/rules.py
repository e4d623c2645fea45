"""Ranges for settings, written beside their annotations, as in `tau: Annotated[Tensor, number(0, 1)]`.

A rule brings a value to one spelling, or says what it expected in words that complete "must be".
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Annotated, Any

from rlrun.errors import ConfigError, suggest


class Rule:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def __call__(self, value: Any) -> Any:
        return self.function(value)


def number(low: float = -math.inf, high: float = math.inf, above: bool = False, whole: bool = False) -> Rule:
    @Rule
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
    @Rule
    def rule(value: Any) -> str:
        if (word := str(value).strip().lower()) in words:
            return word
        raise ValueError(f"one of {', '.join(words)}")

    return rule


def either(special: str | None, other: Rule) -> Rule:
    """`other`, or the value `special`, such as "auto"."""

    @Rule
    def rule(value: Any) -> Any:
        if str(value).lower() == str(special).lower():
            return special
        try:
            return other(value)
        except ValueError as error:
            raise ValueError(f"{special or 'null'}, or {error}") from None

    return rule


def list_of(item: Rule, expected: str) -> Rule:
    @Rule
    def rule(value: Any) -> list[Any]:
        with suppress(ValueError):
            if isinstance(value, list | None):  # a YAML key may have nothing under it
                return [item(x) for x in value or []]
        raise ValueError(expected)

    return rule


def mapping(expected: str) -> Rule:
    @Rule
    def rule(value: Any) -> dict[str, Any]:
        if not isinstance(value, dict | None):
            raise ValueError(expected)
        return value or {}

    return rule


@Rule
def flag(value: Any) -> bool:
    if (word := str(value).lower()) in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        return word in ("true", "yes", "on", "1")
    raise ValueError("true or false")


@Rule
def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("text")
    return value


@Rule
def word(value: Any) -> str:
    if isinstance(value, dict | list | None) or not (0 < len(str(value)) <= 64 and str(value).isprintable()):
        raise ValueError("text of up to 64 printable characters")
    return str(value)


@Rule
def words(value: Any) -> list[str]:
    listed = list_of(word, "a list such as [paper,ablation], each of up to 64 printable characters")
    return list(dict.fromkeys(listed(value if isinstance(value, list | None) else [value])))


@Rule
def device(value: Any) -> str:
    if re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", word := str(value).lower()):
        return word
    raise ValueError("one of auto, cpu, cuda, cuda:N, mps")


@Rule
def duration(value: Any) -> float:
    words = str(value).strip().lower()
    if match := re.fullmatch(r"(\d+):(\d\d):(\d\d)", words):
        words = str(3600 * int(match[1]) + 60 * int(match[2]) + int(match[3]))
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd]?)", words)
    if not match or not float(match[1]):
        raise ValueError("a time such as 90s, 30m, 12h, 2d or 12:00:00")
    return float(match[1]) * {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[match[2]]


@Rule
def widths(value: Any) -> list[int]:
    with suppress(ValueError):
        if isinstance(value, list) and len(value) <= 16:
            clean = [whole(1, 8192)(width) for width in value]
            if sum(a * b for a, b in pairwise(clean)) <= 10**8:
                return clean
    raise ValueError(
        "a list of up to 16 layer widths from 1 to 8,192, with 100 million weights at most, such as [256,256]"
    )


@Rule
def part(value: Any) -> Any:
    if isinstance(value.get("_target_") if isinstance(value, dict) else value, str):
        return value
    raise ValueError("module.Name, or {_target_: module.Name, argument: value}")


@Rule
def schedules(value: Any) -> dict[str, Any]:
    expected = "a map such as {actor_lr: {to: 0}}, where each entry may add `over: 0.5` and `shape: cosine`"
    clean = {}
    for name, plan in mapping(expected)(value).items():
        if plan is None:
            continue  # switches off a preset's schedule
        if not isinstance(plan, dict) or "to" not in plan or plan.keys() - {"to", "over", "shape"}:
            raise ValueError(expected)
        key = f"algo.schedule.{name}"
        clean[name] = {
            "to": plan["to"],  # held to the setting's own range
            "over": apply_rule(f"{key}.over", number(0, 1, above=True), plan.get("over", 1)),
            "shape": apply_rule(f"{key}.shape", one_of("linear", "cosine"), plan.get("shape", "linear")),
        }
    return clean


parts = list_of(part, "a list of class names, or of {_target_: module.Name, argument: value}")
Flag = Annotated[bool, flag]
Count = Annotated[int, whole(1)]
BatchSize = Annotated[int, whole(1, 2**20)]


def of_type(hint: Any) -> Rule:
    """For an annotation with no rule of its own. It may carry a range as msgspec.Meta."""
    import msgspec

    @Rule
    def rule(value: Any) -> Any:
        try:
            clean = msgspec.convert(value, hint, strict=False)
        except msgspec.ValidationError as error:
            raise ValueError(f"as annotated ({error})") from None
        except TypeError:  # a union that msgspec cannot tell apart
            return value
        return list(clean) if isinstance(clean, set | frozenset | tuple) else clean

    return rule


def apply_rule(key: str, rule: Rule, value: Any) -> Any:
    try:
        return rule(value)
    except ConfigError:
        raise
    except ValueError as error:
        words = str(error).removeprefix("one of ").split(", ") if str(error).startswith("one of") else []
        raise ConfigError(f"{key}={str(value)[:80]} must be {error}.{suggest(str(value), words)}") from None

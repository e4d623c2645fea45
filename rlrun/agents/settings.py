"""An algorithm's settings: the annotated attributes of its class, which are the keys of its YAML file."""

import operator
import re
from dataclasses import dataclass
from functools import cached_property, reduce
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, Union, get_args, get_origin, get_type_hints

from torch import Tensor, nn

from rlrun.config.rules import Rule, apply_rule, either, number, of_type
from rlrun.errors import ConfigError, suggest

Rate = Annotated[Tensor, number(0)]
Share = Annotated[Tensor, number(0, 1)]
Positive = Annotated[Tensor, number(0, above=True)]
OptionalRate = Annotated[Tensor | None, either(None, number(0))]


@dataclass(frozen=True)
class Key:
    """A setting's name in the config, where its attribute has another."""

    name: str


@dataclass
class Setting:
    attribute: str
    hint: Any

    @cached_property
    def kinds(self) -> tuple[Any, ...]:
        bare = get_args(self.hint)[0] if get_origin(self.hint) is Annotated else self.hint
        return get_args(bare) if get_origin(bare) in (Union, UnionType) else (bare,)

    @cached_property
    def plain(self) -> bool:
        """Whether its type is one that YAML has. Any other, such as a network's, is left to `build`."""
        return all(map(_fits_in_yaml, self.kinds))

    @cached_property
    def rule(self) -> Rule:
        extras = getattr(self.hint, "__metadata__", ())
        if own := [extra for extra in extras if isinstance(extra, Rule)]:
            return own[-1]
        if Tensor in self.kinds and not extras:
            return either(None, number()) if type(None) in self.kinds else number()
        plain = reduce(operator.or_, [float if kind is Tensor else kind for kind in self.kinds]) if self.plain else Any
        return of_type(Annotated[plain, *extras] if extras else plain)


def declared(algorithm: Any) -> dict[str, Setting]:
    """By key. A subclass's declaration replaces its base's."""
    if "_declared" not in vars(algorithm):
        algorithm._declared = _read(algorithm)
    return dict(algorithm._declared)


def _read(algorithm: type) -> dict[str, Setting]:
    inherited, found = get_type_hints(nn.Module), {}
    for name, hint in get_type_hints(algorithm, include_extras=True).items():
        setting = Setting(name, hint)
        if name not in inherited and get_origin(hint) is not ClassVar and (setting.plain or name not in found):
            keys = [extra.name for extra in getattr(hint, "__metadata__", ()) if isinstance(extra, Key)]
            found[keys[0] if keys else name] = setting
    return found


def _fits_in_yaml(kind: Any) -> bool:
    outer = get_origin(kind) or kind
    plain = outer in (Tensor, Any, ClassVar, Literal) or getattr(outer, "__module__", "") in (
        "builtins",
        "collections.abc",
    )
    return plain and (
        outer is Literal or all(x is ... or _fits_in_yaml(x) or get_origin(x) is UnionType for x in get_args(kind))
    )


def numeric(algorithm: type, values: dict[str, Any]) -> set[str]:
    """The settings that are held in tensors."""
    settings = declared(algorithm)
    return {key for key, x in values.items() if key in settings and Tensor in settings[key].kinds and x is not None}


def checked(algorithm: type, values: dict[str, Any]) -> dict[str, Any]:
    settings, clean = declared(algorithm), {}
    for key, value in values.items():
        if key not in settings:
            hint = suggest(f"algo.{key}", [f"algo.{name}" for name in settings])
            raise ConfigError(f"algo.{key} is not a setting of {algorithm.__name__}.{hint}")
        clean[key] = apply_rule(f"algo.{key}", settings[key].rule, value)
    can_follow = sorted(numeric(algorithm, clean) - {"gamma"})
    for key, plan in clean.get("schedule", {}).items():
        if key not in can_follow:
            raise ConfigError(f"algo.schedule.{key}: only these can follow a schedule: {', '.join(can_follow)}.")
        end = apply_rule(f"algo.schedule.{key}.to", settings[key].rule, end_of(plan, clean[key]))
        apply_rule(f"algo.schedule.{key}.to", number(), end)
        plan["to"] = plan["to"] if str(plan["to"]).endswith("%") else end
    return clean


def end_of(plan: dict[str, Any], start: float) -> Any:
    """Where a schedule ends. As in 20%, it is a share of where it starts."""
    share = re.fullmatch(r"(\d+\.?\d*) ?%", plan["to"]) if isinstance(plan["to"], str) else None
    return start * float(share[1]) / 100 if share else plan["to"]

"""What a sweep's workers need from the process that started it, and cannot import: such as a notebook's classes."""

import os
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from rlrun.config.schema import Config


@dataclass
class Luggage:
    variables: dict[str, str]  # the server that workers are forked from has those of its own start
    classes: dict[str, Any]
    specs: dict[str, Any]

    @classmethod
    def pack(cls, configs: Iterable[Config]) -> "Luggage":
        main, classes, specs = vars(sys.modules["__main__"]), dict[str, Any](), {}
        for config in configs:
            classes |= {name: main[name] for name in re.findall(r"\b__main__[.:](\w+)", repr(config)) if name in main}
            spec = gym.registry.get(config.env.id.removeprefix("__main__:"))
            if spec:
                specs[spec.id] = spec
                classes |= {name: main[name] for name in re.findall(r"^__main__:(\w+)", str(spec.entry_point))}
        return cls(dict(os.environ), classes, specs)

    def unpack(self) -> None:
        os.environ.clear()
        os.environ.update(self.variables)
        vars(sys.modules["__main__"]).update(self.classes)
        gym.registry.update(self.specs)

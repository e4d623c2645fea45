"""Where a run was started, and with which variables, so that it resumes and evaluates from any folder.

Going there imports code, so a seal tells what this user wrote from what came in somebody else's folder.
"""

import hmac
import json
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from rlrun.errors import ConfigError
from rlrun.runs.folder import ORIGIN, read_json, write_json
from rlrun.system.imports import allow_imports_from

Result = TypeVar("Result")


@dataclass
class Origin:
    folder: str = field(default_factory=os.getcwd)
    variables: dict[str, str] = field(default_factory=dict)  # hydra.job.env_set
    inside: bool = False  # hydra.job.chdir
    command: str | None = None  # that would start it alone; only ever shown

    def write(self, run: Path) -> None:
        write_json(run / ORIGIN, {"origin": asdict(self), "seal": seal(asdict(self))})

    @classmethod
    def read(cls, run: Path, strict: bool = True) -> "Origin":
        if not (run / ORIGIN).exists():
            return cls()
        stored = read_json(run / ORIGIN)
        if is_sealed(stored["origin"], stored["seal"]):
            return cls(**stored["origin"])
        for name, value in stored["origin"]["variables"].items():
            if strict and os.environ.get(name) != value:
                raise ConfigError(f"{run} was started elsewhere, with {name}={value!r}. Set that variable to go on.")
        return cls(inside=stored["origin"]["inside"], command=stored["origin"].get("command"))

    @contextmanager
    def applied(self, run: Path) -> Iterator[None]:
        from hydra.core.utils import env_override

        if self.inside:
            allow_imports_from(self.folder)
        with env_override(self.variables), chdir(run if self.inside else "."):
            yield

    def attempt(self, stack: ExitStack, function: Callable[[], Result]) -> Result:
        """In the working folder, or if that lacks something, in this one until `stack` closes."""
        try:
            return function()
        except ConfigError:
            if not os.path.isdir(self.folder) or os.path.samefile(self.folder, "."):
                raise
        stack.enter_context(chdir(self.folder))
        return function()


def is_own(run: Path) -> bool:
    """Whether this user started it."""
    return (run / ORIGIN).exists() and is_sealed((stored := read_json(run / ORIGIN))["origin"], stored["seal"])


def seal(content: Any) -> str:
    """Empty where the user has no home to keep a key in."""
    with suppress(OSError, RuntimeError):
        path = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "rlrun", "key")
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(secrets.token_bytes(32))
        if key := path.read_bytes():
            return hmac.new(key, json.dumps(content, sort_keys=True).encode(), "sha256").hexdigest()
    return ""


def is_sealed(content: Any, stored: str | None) -> bool:
    return bool(stored) and stored == seal(content)

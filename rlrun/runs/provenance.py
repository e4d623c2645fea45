"""What a run was made from, beyond its config."""

import subprocess
import sys
import time
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from rlrun.errors import ConfigError
from rlrun.runs.folder import SUMMARY, read_json
from rlrun.runs.origin import Origin


def provenance(run: Path, origin: Origin, env_class: type) -> dict[str, Any]:
    """As of the run's first start."""
    with suppress(ConfigError):
        if "started" in (old := read_json(run / SUMMARY)):
            return {key: old.get(key) for key in ("started", "command", "git", "env_package")}
    own = {"command": origin.command, "git": git_state(origin.folder), "env_package": package_of(env_class)}
    return {"started": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())} | own


def git_state(folder: str) -> dict[str, Any] | None:
    """Files that git does not track, such as the runs themselves, do not make it dirty."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    with suppress(OSError, subprocess.SubprocessError):
        lines = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=10).stdout.splitlines()
        commit = lines[0].split()[-1].decode()
        return {"commit": commit, "dirty": any(x[:1] != b"#" for x in lines)} if commit.isalnum() else None
    return None


def package_of(kind: type) -> dict[str, Any]:
    name = kind.__module__.partition(".")[0]
    try:
        return {"name": name, "version": version(name)}
    except PackageNotFoundError:
        own = getattr(sys.modules.get(name), "__version__", None)
        return {"name": name, "version": own and str(own)}

"""rlrun export"""

from argparse import ArgumentParser
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from rlrun.errors import ConfigError, missing_extra
from rlrun.policy.onnx import export
from rlrun.policy.policy import Policy


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("rlrun export", description="Write a run's policy as ONNX.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--best", action="store_true", help="the policy that evaluated best, not the latest")
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: policy.onnx in the run's folder")
    args = parser.parse_args(arguments)
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise missing_extra("Exporting", "onnx")
    path = args.out or args.folder / "policy.onnx"
    if path.suffix != ".onnx":
        raise ConfigError(f"--out {path} must end in .onnx.")
    export(Policy(args.folder, args.best), path)

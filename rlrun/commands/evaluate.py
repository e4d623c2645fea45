"""rlrun eval"""

import json
import math
import statistics
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import closing, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import imageio.v2 as imageio

from rlrun.config.keys import set_key
from rlrun.config.loader import key_of
from rlrun.config.overrides import with_overrides
from rlrun.envs.make import Env, make_env, resolve_id
from rlrun.envs.spaces import Spaces
from rlrun.errors import ConfigError
from rlrun.evaluation import evaluate, film
from rlrun.policy import Policy
from rlrun.runs.curves import write_gif
from rlrun.runs.folder import make_folder


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("rlrun eval", description="Score a run's policy.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*", default=[], help="env=ID, env.KEY=value or seed=N")
    parser.add_argument("--episodes", help="default: as in training")
    parser.add_argument("--best", action="store_true", help="the policy that evaluated best, not the latest")
    parser.add_argument("--video", type=Path, metavar="FILE", help="film the first episode, as .mp4 or .gif")
    parser.add_argument("--json", action="store_true", help="print one object with mean, std and returns")
    args = parser.parse_intermixed_args(arguments)
    if args.video and args.video.suffix.lower() not in (".mp4", ".gif"):
        raise ConfigError(f"--video {args.video} must end in .mp4 or .gif.")

    with redirect_stdout(sys.stderr):  # whatever the environment prints stays out of the JSON
        policy = Policy(args.folder, args.best)
        config = _config(policy, args.overrides + [f"eval.episodes={args.episodes}"] * bool(args.episodes))
        make = partial(make_env, config["env"])
        with closing(make()) as env:
            spaces = Spaces.of(env, policy.config["env"]["frame_stack"])
        for side in "observations", "actions":
            trained, given = (getattr(s, side).shape for s in (policy.spaces, spaces))
            if trained != given:
                raise ConfigError(f"The policy does not fit {config['env']['id']}: it has {trained}, not {given}.")
        if args.video:
            _film(policy, spaces, make(render=True), config, args.video)
        returns = evaluate(policy.agent, spaces, make, config["seed"], config["eval"]["episodes"])

    mean, std = statistics.fmean(returns), statistics.pstdev(returns)
    if args.json:
        print(json.dumps({"mean": mean, "std": std, "returns": returns}))
    else:
        which = f"{'Best' if args.best else 'Latest'} policy, from step {policy.steps:,}, on {config['env']['id']}"
        print(f"{which}: return {mean:,.1f}, standard deviation {std:,.1f}, over {len(returns)} episodes")


def _config(policy: Policy, overrides: list[str]) -> dict[str, Any]:
    for text in overrides:
        if not key_of(text).startswith(("env", "seed", "eval.episodes")):
            raise ConfigError(f"{text}: evaluation takes env=ID, env.KEY=value and seed=N.")
    config = with_overrides(
        policy.config, ["env.id" + text[3:] if text.startswith("env=") else text for text in overrides]
    )
    set_key(config, "env.id", resolve_id(config["env"]["id"]))
    return config


def _film(policy: Policy, spaces: Spaces, env: Env, config: dict[str, Any], path: Path) -> None:
    make_folder(path.parent)
    fps = (env.metadata.get("render_fps") or 30) / config["env"]["action_repeat"]
    gif = path.suffix.lower() == ".gif"
    every = math.ceil(fps / 25) if gif else 1  # browsers slow down faster GIFs
    frames = film(policy.agent, spaces, env, config["seed"], every)
    if gif:
        write_gif(path, frames, every / fps, size=320)
    else:
        with imageio.get_writer(path.resolve(), fps=fps, macro_block_size=2, ffmpeg_log_level="error") as video:
            for frame in frames:
                video.append_data(frame)  # type: ignore[attr-defined]
    print(f"Video: {path}")

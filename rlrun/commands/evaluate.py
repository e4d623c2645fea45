"""rlrun eval"""

import json
import math
import statistics
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import ExitStack, closing, redirect_stdout
from functools import partial
from pathlib import Path

import imageio.v2 as imageio

from rlrun.config.keys import key_of
from rlrun.config.overrides import with_overrides
from rlrun.config.schema import Config
from rlrun.envs.ids import resolve_id
from rlrun.envs.make import Recipe
from rlrun.envs.spaces import Spaces
from rlrun.envs.trial import Findings, examine
from rlrun.errors import ConfigError
from rlrun.policy.policy import Policy
from rlrun.runs.curves import write_gif
from rlrun.runs.folder import make_folder, remembering_user_folder, shown
from rlrun.runs.origin import Origin
from rlrun.system.console import figure
from rlrun.system.fingerprints import fingerprints
from rlrun.training.evaluation import cut_notice, evaluate, film
from rlrun.training.resuming import edited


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

    folder, video = args.folder.absolute(), args.video and args.video.absolute()
    # Whatever the environment prints stays out of the JSON.
    with redirect_stdout(sys.stderr), remembering_user_folder(), ExitStack() as stack:
        policy = Policy(args.folder, args.best)
        stack.enter_context(Origin.read(folder).applied(folder))
        overrides = args.overrides + [f"eval.episodes={args.episodes}"] * bool(args.episodes)
        config, recipe, found = policy.origin.attempt(stack, partial(_environment, policy, overrides, bool(video)))
        if found.only_instance:
            stack.callback(found.only_instance.close)
        if misfit := policy.spaces.misfit(found.spaces):
            raise ConfigError(f"The policy does not fit {config.env.id}: {misfit}.")
        found.spaces = Spaces(found.spaces.description | {"anchored": policy.spaces.description["anchored"]})
        now = {"env": fingerprints(found.classes), "algo": fingerprints([type(x) for x in policy.agent.modules()])}
        if files := edited(policy.code, now):
            print(f"Changed since training: the code in {', '.join(files)}")
        if video:
            _film(policy, recipe, found, config, video)
        episodes = evaluate(policy.agent, recipe, found, config.seed, config.eval.episodes)
        for notice in set(map(cut_notice, episodes)) - {None}:
            print(notice)

    returns = [episode.total for episode in episodes]
    mean, std = statistics.fmean(returns), statistics.pstdev(returns)
    if args.json:
        print(json.dumps({"mean": mean, "std": std, "returns": returns}))
    else:
        which = f"{'Best' if args.best else 'Latest'} policy, from step {policy.steps:,}, on {config.env.id}"
        print(f"{which}: return {figure(mean)}, standard deviation {figure(std)}, over {len(returns)} episodes")


def _environment(policy: Policy, overrides: list[str], video: bool) -> tuple[Config, Recipe, Findings]:
    for text in overrides:
        if not key_of(text).startswith(("env", "seed", "eval.episodes")):
            raise ConfigError(f"{text}: evaluation takes env=ID, env.KEY=value and seed=N.")
    config = with_overrides(
        policy.config, ["env.id" + text[3:] if text.startswith("env=") else text for text in overrides]
    )
    config = config.changed({"env.id": resolve_id(config.env.id)})
    recipe = Recipe(config.env)
    return config, recipe, examine(recipe, config.seed, video=video)


def _film(policy: Policy, recipe: Recipe, found: Findings, config: Config, path: Path) -> None:
    make_folder(path.parent)
    with ExitStack() as stack:
        env = found.rewound_instance() or stack.enter_context(closing(recipe(render=True)))
        fps = (env.metadata.get("render_fps") or 30) / config.env.action_repeat
        gif = path.suffix.lower() == ".gif"
        every = math.ceil(fps / 25) if gif else 1  # browsers slow down faster GIFs
        frames = film(policy.agent, recipe, found, env, config.seed, every)
        if gif:
            write_gif(path, frames, every / fps, size=320)
        else:
            with imageio.get_writer(path, fps=fps, macro_block_size=2, ffmpeg_log_level="error") as video:
                for frame in frames:
                    video.append_data(frame)  # type: ignore[attr-defined]
    print(f"Video: {shown(path)}")

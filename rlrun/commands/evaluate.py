"""rlrun eval"""

import json
import math
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import imageio.v2 as imageio

from rlrun.config.keys import key_of
from rlrun.config.overrides import with_overrides
from rlrun.config.schema import Config
from rlrun.envs.ids import resolve_id
from rlrun.envs.make import Recipe
from rlrun.envs.rendering import require_display
from rlrun.envs.spaces import Spaces
from rlrun.envs.trial import Findings, examine
from rlrun.errors import ConfigError
from rlrun.policy.dataset import write_dataset
from rlrun.policy.policy import Policy
from rlrun.runs.curves import write_gif
from rlrun.runs.folder import make_folder, remembering_user_folder, shown
from rlrun.runs.origin import Origin
from rlrun.system.console import figure
from rlrun.system.fingerprints import fingerprints
from rlrun.training.evaluation import SIDE_BY_SIDE, cut_notice, evaluate, filming, scores
from rlrun.training.resuming import edited


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("rlrun eval", description="Score a run's policy.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*", default=[], help="env=ID, env.KEY=value or seed=N")
    parser.add_argument("--episodes", help="default: as in training")
    parser.add_argument("--best", action="store_true", help="the policy that evaluated best, not the latest")
    parser.add_argument("--video", type=Path, metavar="FILE", help="film the first episode, as .mp4 or .gif")
    parser.add_argument("--watch", action="store_true", help="show the episodes in a window")
    parser.add_argument("--stochastic", action="store_true", help="sample actions, as in training")
    parser.add_argument("--dataset", type=Path, metavar="FILE", help="save the episodes as arrays, in an .npz file")
    parser.add_argument("--json", action="store_true", help="print one object with mean, std, returns and success")
    args = parser.parse_intermixed_args(arguments)
    if args.video and args.video.suffix.lower() not in (".mp4", ".gif"):
        raise ConfigError(f"--video {args.video} must end in .mp4 or .gif.")
    if args.dataset and args.dataset.suffix != ".npz":
        raise ConfigError(f"--dataset {args.dataset} must end in .npz.")

    folder, video, dataset = (path and path.absolute() for path in (args.folder, args.video, args.dataset))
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
            policy.seed(config.seed)
            _film(policy, recipe, found, config, video, args.stochastic)
        if args.watch:
            _show(recipe, found)
        policy.seed(config.seed)
        tapes: list[Any] | None = [] if dataset else None
        how = args.stochastic, tapes, 1 if args.watch else SIDE_BY_SIDE
        episodes = evaluate(policy.agent, recipe, found, config.seed, config.eval.episodes, *how)
        if tapes:
            write_dataset(dataset, tapes, found.spaces)
            print(f"Dataset: {shown(dataset)}")
        for notice in set(map(cut_notice, episodes)) - {None}:
            print(notice)

    returns, values = [episode.total for episode in episodes], scores(episodes)
    mean, std, success = values["eval/return"], values["eval/return_std"], values.get("eval/success")
    if args.json:
        print(json.dumps({"mean": mean, "std": std, "returns": returns, "success": success}))
    else:
        which = f"{'Best' if args.best else 'Latest'} policy, from step {policy.steps:,}, on {config.env.id}"
        result = f"return {figure(mean)}, standard deviation {figure(std)}, over {len(returns)} episodes"
        print(
            f"{which}{', sampling' * args.stochastic}: {result}"
            + ("" if success is None else f", success {success:.0%}")
        )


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


def _show(recipe: Recipe, found: Findings) -> None:
    require_display()
    if found.only_instance:
        raise ConfigError(f"--watch needs a second instance of the environment, and {found.why_alone}.")
    recipe.window = True


def _film(policy: Policy, recipe: Recipe, found: Findings, config: Config, path: Path, stochastic: bool) -> None:
    make_folder(path.parent)
    gif = path.suffix.lower() == ".gif"
    most = 25 if gif else math.inf  # browsers slow down faster GIFs
    with filming(policy.agent, recipe, found, config.seed, most, stochastic) as (frames, fps):
        if gif:
            write_gif(path, frames, 1 / fps, size=320)
        else:
            with imageio.get_writer(path, fps=fps, macro_block_size=2, ffmpeg_log_level="error") as video:
                for frame in frames:
                    video.append_data(frame)  # type: ignore[attr-defined]
    print(f"Video: {shown(path)}")

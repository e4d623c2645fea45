"""Follows runs' folders, and hands their trackers what is new."""

import os
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event

from rlrun.errors import ConfigError, first_line
from rlrun.runs import events
from rlrun.runs.folder import SUMMARY, SWEEP, read_json, write_json
from rlrun.runs.origin import is_own
from rlrun.trackers.tracker import About, Point, Tracker

STATE = ".hydra/tracker.json"
EVERY = 2  # seconds
BATCH = 1000  # points
FINAL = "status", "steps", "updates", "eval_return", "eval_success", "best_eval_return", "seconds", "steps_per_second"


class Follower:
    """Remembers how far each curve was sent. A resumed run repeats the steps since its checkpoint, and those are not
    sent twice; whatever was missed is."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder, self.places = name, folder, dict[Path, int]()
        self.state: dict[str, Any] = {}
        with suppress(ConfigError):
            self.state = read_json(folder / STATE)
        known = self.state.get(name, {"id": None}) if is_own(folder) else {"id": None}
        summary, sweep = read_json(folder / SUMMARY), next((x for x in folder.parents if (x / SWEEP).exists()), None)
        config = summary["settings"] | {key: summary.get(key) for key in ("preset", "command", "git", "env_package")}
        title = summary["name"] if summary["name"] and not sweep else folder.name
        about = About(folder, title, sweep.name if sweep else None, summary["tags"], config, known["id"])
        self.tracker: Tracker = import_module(f"rlrun.trackers.{name}").Run(about)
        self.state[name] = known if known["id"] == self.tracker.id else {"id": self.tracker.id, "sent": {}}
        write_json(folder / STATE, self.state)

    def catch_up(self) -> None:
        points, sent = list[Point](), self.state[self.name]["sent"]
        before = dict(sent)
        for path in events.files(self.folder):
            for raw, self.places[path] in events.records(path, self.places.get(path, 0)):  # noqa: B020
                event = Event.FromString(raw)
                for value in (x for x in event.summary.value if event.step > before.get(x.tag, -1)):
                    if events.is_scalar(value):
                        points.append(Point(value.tag, event.step, value.simple_value, event.wall_time))
                    elif value.image.encoded_image_string:
                        self.tracker.video(value.tag, event.step, value.image.encoded_image_string)
                        sent[value.tag] = event.step
        for start in range(0, len(points), BATCH):
            self.tracker.log(points[start : start + BATCH])
            sent |= {point.tag: point.step for point in points[start : start + BATCH]}
            write_json(self.folder / STATE, self.state)

    def finish(self) -> None:
        self.catch_up()
        write_json(self.folder / STATE, self.state)
        summary = read_json(self.folder / SUMMARY)
        self.tracker.finish({key: summary[key] for key in FINAL if summary.get(key) is not None})


def follow(pipe: Any, name: str, folders: list[Path], home: str) -> None:
    os.dup2(nowhere := os.open(os.devnull, os.O_WRONLY), 1)  # the libraries chatter
    os.dup2(nowhere, 2)
    with suppress(OSError):
        os.chdir(home)  # where a local store lies by default
    followers: dict[Path, Follower] = {}
    waiting, last = list(folders), False
    while waiting:
        for folder in list(waiting):
            try:
                if folder not in followers:
                    followers[folder] = Follower(name, folder)
                    pipe.send(("started", folder, followers[folder].tracker.place))
                followers[folder].catch_up()
                if last:
                    followers[folder].finish()
                    pipe.send(("finished", waiting.pop(0), ""))
            except Exception as error:
                waiting.remove(folder)
                pipe.send(("failed", folder, first_line(error)))
        last = bool(waiting) and pipe.poll(EVERY)

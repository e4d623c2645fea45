"""Writes a run's TensorBoard events."""

import io
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary, SummaryMetadata
from tensorboard.plugins.hparams import metadata, plugin_data_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from rlrun.runs.events import PATTERN, is_scalar, records
from rlrun.runs.folder import replacing, writing


class Curves:
    """Each launch writes a file of its own. `keep` is what `sizes` gave at the checkpoint that the launch continues
    from: events after that will happen again, so they are cut off, and the curve has no step twice."""

    def __init__(self, folder: Path, keep: dict[str, int]) -> None:
        self.folder = folder
        for path in folder.glob(PATTERN):
            if path.name not in keep:
                path.write_bytes(b"")
                with suppress(PermissionError):  # on Windows, while TensorBoard reads it
                    path.unlink()
            elif path.stat().st_size > keep[path.name]:
                with path.open("r+b") as file:
                    file.truncate(keep[path.name])
        self.earlier, self.path = list(folder.glob(PATTERN)), folder / PATTERN.replace("*", f"{time.time():.6f}")
        with writing(self.path):
            self.writer = RecordWriter(self.path.open("xb"))
        self.writer.write(Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString())

    def scalars(self, step: int, values: dict[str, float]) -> None:
        self._write(step, [Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()])

    def histogram(self, step: int, tag: str, values: np.ndarray) -> None:
        if (x := values[np.isfinite(values)]).size:
            counts, edges = np.histogram(x, 30)
            totals = {"min": x.min(), "max": x.max(), "num": x.size, "sum": x.sum(), "sum_squares": x @ x}
            histogram = HistogramProto(bucket_limit=edges.tolist(), bucket=[0, *counts.tolist()], **totals)
            self._write(step, [Summary.Value(tag=tag, histo=histogram)])

    def forget(self, step: int, prefix: str) -> None:
        """Take out the numbers that earlier launches wrote at this step under these tags."""
        for path in self.earlier:
            events = [Event.FromString(raw) for raw, _ in records(path)]
            kept = [
                e
                for e in events
                if e.step != step or not any(v.tag.startswith(prefix) and is_scalar(v) for v in e.summary.value)
            ]
            if len(kept) < len(events):
                with replacing(path) as file:
                    for event in kept:
                        RecordWriter(file).write(event.SerializeToString())

    def hparams(self, settings: dict[str, Any]) -> None:
        """In the run's own file: SummaryWriter.add_hparams would make a second run."""
        info = plugin_data_pb2.SessionStartInfo(start_time_secs=time.time())
        for key, value in settings.items():
            if isinstance(value, bool):
                info.hparams[key].bool_value = value
            elif isinstance(value, int | float):
                info.hparams[key].number_value = value
            else:
                info.hparams[key].string_value = str(value)
        content = plugin_data_pb2.HParamsPluginData(session_start_info=info, version=metadata.PLUGIN_DATA_VERSION)
        data = SummaryMetadata.PluginData(plugin_name=metadata.PLUGIN_NAME, content=content.SerializeToString())
        about = SummaryMetadata(plugin_data=data)
        self._write(
            0, [Summary.Value(tag=metadata.SESSION_START_INFO_TAG, metadata=about, tensor=metadata.NULL_TENSOR)]
        )

    def clip(self, step: int, frames: Iterable[np.ndarray], seconds_per_frame: float) -> None:
        """A GIF in an image summary, which is the kind of video that TensorBoard plays."""
        gif = io.BytesIO()
        width, height = write_gif(gif, frames, seconds_per_frame, size=240)
        image = Summary.Image(height=height, width=width, colorspace=3, encoded_image_string=gif.getvalue())
        self._write(step, [Summary.Value(tag="eval/video", image=image)])

    def flush(self) -> None:
        with writing(self.path):
            self.writer.flush()

    def sizes(self) -> dict[str, int]:
        self.flush()
        return {path.name: path.stat().st_size for path in self.folder.glob(PATTERN)}

    def close(self) -> None:
        self.writer.close()

    def _write(self, step: int, values: list[Any]) -> None:
        event = Event(wall_time=time.time(), step=step, summary=Summary(value=values))
        with writing(self.path):
            self.writer.write(event.SerializeToString())


def write_gif(file: Any, frames: Iterable[np.ndarray], seconds_per_frame: float, size: int) -> tuple[int, int]:
    pictures = []
    for frame in frames:
        picture = Image.fromarray(frame)
        picture.thumbnail((size, size))
        pictures.append(picture.quantize(method=Image.Quantize.FASTOCTREE))
    pictures[0].save(file, "GIF", save_all=True, append_images=pictures[1:], duration=1000 * seconds_per_frame, loop=0)
    return pictures[0].size

"""MLflow."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any

from filelock import FileLock

from rlrun.trackers.tracker import About, Point

STATUS = {"finished": "FINISHED", "failed": "FAILED"}


class Run:
    def __init__(self, about: About) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        import mlflow
        from mlflow.exceptions import MlflowException

        self.entities = mlflow.entities
        uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{Path('mlflow.db').absolute().as_posix()}"
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "rlrun")
        with FileLock(about.folder.parent / ".mlflow.lock"):  # a sweep's jobs would each set up a new store
            self.client = client = mlflow.MlflowClient(uri)
            found = client.get_experiment_by_name(name)
            experiment = found.experiment_id if found else client.create_experiment(name)
        try:
            run = client.get_run(about.id) if about.id else None
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":  # as in another store
                raise
            run = None
        run = run or client.create_run(experiment)
        self.id, self.place = run.info.run_id, f"run {run.info.run_id} of the experiment {name}"
        client.update_run(self.id, "RUNNING", about.title)
        config = {_key(key): str(value) for key, value in about.config.items()}
        tags = {_key(tag): "true" for tag in about.tags} | ({"sweep": about.sweep} if about.sweep else {})
        # A parameter cannot be changed, so what was changed on resuming becomes a tag.
        tags |= {f"changed.{key}": x for key, x in config.items() if run.data.params.get(key, x) != x}
        params = [self.entities.Param(key, x) for key, x in config.items() if key not in run.data.params]
        client.log_batch(self.id, params=params, tags=[self.entities.RunTag(*pair) for pair in tags.items()])

    def log(self, points: list[Point]) -> None:
        metrics = [self.entities.Metric(_key(x.tag), x.value, int(1000 * x.time), x.step) for x in points]
        self.client.log_batch(self.id, metrics)

    def video(self, tag: str, step: int, gif: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, f"{step}.gif")).write_bytes(gif)
            self.client.log_artifact(self.id, str(path), "video")

    def finish(self, summary: dict[str, Any]) -> None:
        for key, value in summary.items():
            if not isinstance(value, str):
                self.client.log_metric(self.id, key, value, step=summary["steps"])
        self.client.set_terminated(self.id, STATUS.get(summary["status"], "KILLED"))


def _key(name: str) -> str:
    """MLflow takes only names that could be relative paths."""
    return "/".join(part.strip(".") or "_" for part in re.sub(r"[^\w./ -]", "_", name)[:240].split("/"))

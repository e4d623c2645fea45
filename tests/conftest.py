import os
import sys
from pathlib import Path
from types import ModuleType

import pytest
from hypothesis import settings

os.environ.setdefault("GOMP_SPINCOUNT", "1000")  # tests run side by side, and a spinning thread would hold a core
# Unoptimised glue around the same kernels compiles in half the time, so the tests keep a cache of their own.
os.environ["AOT_INDUCTOR_COMPILE_WRAPPER_OPT_LEVEL"] = "O0"
os.environ["RLRUN_CACHE"] = str(Path(__file__).parents[1] / ".compiled_cache")
os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # they start a great many processes
settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def workers(monkeypatch):
    """With threads=2, half of the environments go to a worker, however quick they are."""
    monkeypatch.setattr("rlrun.engine.machine.share_out", lambda n, *_: ([n // 2], 1.0))


@pytest.fixture(params=["fork", "spawn"])
def start_method(request, monkeypatch):
    """Linux forks. Windows and macOS spawn, and that path is tested here too."""
    if request.param == "fork" and sys.platform != "linux":
        pytest.skip("only Linux forks")
    monkeypatch.setenv("RLRUN_START_METHOD", request.param)
    return request.param


def pytest_addoption(parser):
    parser.addoption("--compile-all", action="store_true", help="also compile what is otherwise only lowered")


@pytest.fixture
def traced_only(monkeypatch):
    """Steps run as the graph that the compiler would be given, which takes a tenth of the time, and no compiler."""
    import torch

    from rlrun.engine.lower import lower

    def interpret(graph, inputs, stacked, *_):
        graph = lower(graph, inputs, stacked)
        return torch.no_grad()(lambda: graph(*inputs))

    monkeypatch.setattr("rlrun.engine.steps.compile_graph", interpret)
    monkeypatch.setattr("rlrun.engine.steps.compile_ahead", lambda *_: None)
    monkeypatch.setattr("rlrun.engine.hardware.Hardware.compiler_fault", lambda _: "")


@pytest.fixture
def lowered_or_compiled(request):
    if not request.config.getoption("compile_all"):
        request.getfixturevalue("traced_only")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    """Each test works in an empty folder, and the commands that it starts can import `tiny`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):  # the next test may write a file of the same name
        if str(vars(module).get("__file__") if isinstance(module, ModuleType) else "").startswith(str(tmp_path)):
            del sys.modules[name]

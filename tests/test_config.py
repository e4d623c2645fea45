"""What users type, and what they are told."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from helpers import ALGORITHMS, CONF, cli, compose, parts, same_weights, summary, train, write

import rlrun
from rlrun.agents.settings import checked, declared
from rlrun.config.rules import Rule
from rlrun.errors import ConfigError
from rlrun.main import main
from rlrun.system.console import quoted
from rlrun.training.build import algorithm_of


def test_the_command_line_says_what_it_does_and_nothing_else():
    lines = cli("algo=ddpg env=halfcheetah-v4 steps=30 eval.episodes=1 env.max_episode_steps=10").splitlines()
    assert len(lines) == 8 and lines[0].startswith("ddpg on HalfCheetah-v4") and "algo.actor_lr=0.002" in lines[1]
    assert "tuned=samples would learn more" in lines[4] and "made no update" in lines[5]
    (folder,) = Path("outputs").iterdir()
    assert lines[-1].endswith(f"tensorboard --logdir {folder}") and [p.name for p in Path().iterdir()] == ["outputs"]
    assert summary(folder).keys() >= {
        "status",
        "algo",
        "env",
        "seed",
        "steps",
        "eval_return",
        "seconds",
        "steps_per_second",
    }
    assert {"checkpoint.pt", "best.pt", ".hydra", "rlrun.log"} <= {path.name for path in folder.iterdir()}


def test_accents_print_in_an_ascii_locale():
    write("conf/experiment/mine.yaml", "env: {kwargs: {name: café}}")
    assert "caf" in cli("--config-dir conf experiment=mine --cfg job", env={"PYTHONIOENCODING": "ascii"})


def test_ctrl_c_while_starting_is_quiet(monkeypatch):
    monkeypatch.setattr("importlib.import_module", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(SystemExit, match="130"):
        main([])


def test_printed_commands_suit_the_shell(monkeypatch):
    for system, expected in ("linux", "'my runs/a,b'"), ("win32", '"my runs/a,b"'):
        monkeypatch.setattr(sys, "platform", system)
        assert quoted("my runs/a,b") == expected


def test_warnings_go_to_the_log():
    assert "unstable" not in cli("tuned=false env=tiny:Faulty env.kwargs.fault=warn steps=200 hydra.run.dir=run")
    assert "the simulation is unstable" in Path("run/rlrun.log").read_text()


@pytest.mark.parametrize(
    "arguments, code", [(["--help"], 0), (["algo.gama=0.9"], 2), (["steps=-1"], 2), (["--cfg", "job"], 0)]
)
def test_help_and_mistakes_do_not_wait_for_torch(arguments, code):
    script = Path(rlrun.__file__).with_name("main.py")
    done = subprocess.run([sys.executable, "-X", "importtime", script, *arguments], capture_output=True, text=True)
    assert done.returncode == code and " torch\n" not in done.stderr and "Traceback" not in done.stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "typed, clean",
    [
        ("algo=DDPG env=halfcheetah", "algo=ddpg env=HalfCheetah"),
        ("algo=ddpg env=ant-V4", "algo=ddpg env=Ant-v4"),
        ("steps=1e6", "steps=1000000"),
        ("steps=1_000_000", "steps=1000000"),
        ("precision=FP32 compile=False tuned=no", "precision=fp32 compile=false tuned=false"),
        ("+env.kwargs.g=1", "env.kwargs={g:1}"),
        ("~time_limit", ""),
        ("algo.actor_net.c=1 algo.actor_net=a.B", "algo.actor_net={_target_:a.B,c:1}"),
        ("time_limit=1:30:00", "time_limit=90m"),
    ],
)
def test_spellings(typed, clean):
    assert compose(typed) == compose(clean)


@pytest.mark.parametrize(
    "typed, message",
    [
        ("env=cheeta", "env=cheeta.*HalfCheetah"),
        ("env=Ant-v9", "Ant-v5"),
        ("env=nowhere:Maze", "nowhere cannot be imported"),
        ("algo=dpgg", "algo=dpgg does not exist. Did you mean dpg"),
        ("algo.gama=0.9", "algo.gama.*algo.gamma"),
        ("+algo.gama=0.9", "algo.gama.*gamma"),
        ("gamma=0.9", "Did you mean algo.gamma"),
        ("algo=ppo algo.lr=1", "algo.actor_lr or algo.critic_lr"),
        ("algo=ppo +algo.learning_rate=1", "algo.critic_lr or algo.actor_lr"),
        ("env.kwargs.range=(1,2)", r"read env.kwargs.range=\(1,2\): write a list as env.kwargs.range=\[1,2\]"),
        ("+init_frm=x", "Did you mean init_from"),
        ("+stesp=5", "stesp.*steps"),
        ("algo.gamma=2", "algo.gamma=2 must be a number from 0 up to 1"),
        ("algo.actor_lr=nan", "algo.actor_lr=nan"),
        ("steps=-1", "steps=-1 must be a whole number from 1"),
        ("steps=1.5", "steps=1.5"),
        ("algo.hidden=abc", r"algo.hidden=abc.*\[256,256\]"),
        ("algo.weight=advantge", "Did you mean advantage"),
        ("algo.schedule.gamma.to=1", "only these can follow a schedule"),
        ("algo.schedule.actor_lr.to=-1", "algo.schedule.actor_lr.to=-1"),
        ("tuned=maybe", "tuned=maybe"),
        ("seed=0,1", "--multirun"),
        ("steps=${nothing}", "steps.*nothing"),
        ("env.kwargs.colour=red", "colour"),
        ("env.wrappers=[ClipRewrd]", "Did you mean ClipReward"),
        ("env.wrappers=[NormalizeObservation]", "algo.normalize_obs=true"),
        ("algo._target_=os.system", "not a subclass"),
    ],
)
def test_bad_input_is_named_before_anything_is_written(typed, message):
    with pytest.raises(ConfigError, match=message):
        train(typed)
    assert not list(Path().glob("outputs/*"))


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pybullet_envs_gymnasium", None)
    with pytest.raises(ConfigError, match=r'pip install "\.\[pybullet\]"'):
        parts("env=HopperBulletEnv-v0")


def test_presets_apply_to_every_version_and_yield_to_the_user():
    for env in "env=Ant", "env=Ant-v4", "env=Ant-v5", "env.id=Ant-v4":
        assert compose("algo=ddpg", env)["algo"]["n_step"] == 3
    assert compose("algo=ddpg env=Ant tuned=false")["algo"] == compose("algo=ddpg env=Acrobot tuned=false")["algo"]
    beaten = compose("algo=ddpg env=Ant algo.n_step=1")
    assert beaten["algo"]["n_step"] == 1 and "n_step" not in beaten["preset"] and "algo.expectile" in beaten["preset"]


def test_every_shipped_config_is_valid():
    for algo in ALGORITHMS:
        settings = declared(algorithm_of(config := compose(f"algo={algo}")))
        assert settings.keys() - {"atoms", "policy_delay"} <= config.algo.settings.keys() <= settings.keys()
        assert all(isinstance(setting.rule, Rule) for setting in settings.values())  # each has a range
    for path in (CONF / "tuned").rglob("*.yaml"):
        algo, *samples, env = name = path.relative_to(CONF / "tuned").with_suffix("").parts
        config = compose(f"algo={algo} env={env} tuned={'samples' if samples else 'true'}")
        assert config.preset.startswith("/".join(name)) and checked(algorithm_of(config), config.algo.settings)
        for case in config.preset_cases.values():
            assert checked(algorithm_of(config), config.algo.settings | case["algo"])


EXPERIMENT = """# @package _global_
defaults:
  - override /algo: ddpg
  - override /env: Ant-v4
steps: 1e5
algo:
  n_step: 1
"""


@pytest.mark.parametrize(
    "text", [EXPERIMENT, "\ufeff" + EXPERIMENT, EXPERIMENT.replace("\n", "\r\n"), EXPERIMENT.partition("\n")[2]]
)
@pytest.mark.parametrize("choice", ["experiment=mine", "+experiment=mine"])
def test_an_experiment_file_however_it_was_saved(text, choice):
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/mine.yaml").write_bytes(text.encode())
    assert compose(choice, config_dirs=["conf"]) == compose("algo=ddpg env=Ant-v4 steps=100000 algo.n_step=1")


def test_an_experiment_file_can_turn_presets_off_and_is_checked():
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/taught.yaml").write_text("tuned: false\n")
    Path("conf/experiment/broken.yaml").write_text("algo: [\n")
    assert compose("experiment=taught", config_dirs=["conf"]) == compose("tuned=false")
    with pytest.raises(ConfigError, match="broken.yaml is not valid YAML"):
        compose("experiment=broken", config_dirs=["conf"])


def test_a_users_own_algorithm_and_environment_in_the_working_folder():
    Path("conf/algo").mkdir(parents=True)
    Path("conf/algo/mine.yaml").write_text("defaults: [ddpg, _self_]\n_target_: my_algo.Counting\nbonus: 2.5\n")
    Path("my_algo.py").write_text(
        "from torch import Tensor\nfrom rlrun.algorithms.ddpg import DDPG\n"
        "class Counting(DDPG):\n    bonus: Tensor\n"
        "    def update(self, batch):\n"
        "        return super().update(batch._replace(reward=batch.reward + self.bonus))\n"
    )
    Path("my_env.py").write_text("import gymnasium, tiny\ngymnasium.register('ns/Mine-v0', tiny.Constant)\n")
    cli("--config-dir conf algo=mine tuned=false env=my_env.py:ns/Mine steps=30 algo.warmup_steps=20 algo.hidden=[8]")
    (folder,) = Path("outputs").iterdir()
    cli(f"resume {folder} steps=40 algo.bonus=1")
    assert [summary(folder)[key] for key in ("algo", "env", "updates")] == ["mine", "my_env.py:ns/Mine-v0", 20]


def test_folders_are_short_unique_and_never_overwritten():
    long = "env=tiny:Faulty steps=5 env.kwargs.fault=" + "x" * 300
    first, second = train(long), train(long)
    assert first.dir != second.dir and len(first.dir.name) < 60 and first.dir.parent.name == "outputs"
    assert "already holds a run" in cli(f"steps=7 hydra.run.dir={first.dir}", code=2)
    assert yaml.safe_load((first.dir / ".hydra/config.yaml").read_text())["steps"] == 5
    assert same_weights(first.dir, second.dir)

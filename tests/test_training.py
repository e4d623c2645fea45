"""The loop, on every kind of environment."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tiny as environments
import torch
from helpers import ALGORITHMS, curve, events, parts, replayed, same_weights, small, stored, summary, tiny, train

import rlrun
from rlrun.errors import ConfigError, NotFinite
from rlrun.runs.display import Status
from rlrun.system.seeds import number
from rlrun.training import chores


@pytest.mark.parametrize(
    "env", ["CartPole-v1", *(f"{name}-v{v}" for name in ("HalfCheetah", "Ant", "Humanoid") for v in (4, 5))]
)
@pytest.mark.parametrize("algo", ["reinforce", "ddpg"])
def test_the_core_pairs_run(algo, env):
    run = train(
        small(algo), f"env={env} env.max_episode_steps=10 steps=200 algo.n_envs=2", "algo.episodes=2" * (algo != "ddpg")
    )
    assert run.summary["env"] == env and run.summary["updates"] > 0 and np.isfinite(run.eval_return)


def test_logged_returns_are_each_episodes_own():
    lengths = iter([3, 3, 3, 5] + [3] * 9)  # the first two are made only to be tried out
    run = rlrun.train(
        "a2c", lambda: environments.Constant(next(lengths)), ["algo.n_envs=2", "steps=30", "eval.episodes=1"]
    )
    assert curve(run.dir, "train/return") == [(5, 3), (10, 5), (11, 3), (17, 3), (20, 5), (23, 3), (29, 3), (30, 5)]


def test_warm_up_actions_are_stored_in_the_policys_units():
    run = train(small("ddpg"), "env=tiny:OffCentre steps=300 algo.warmup_steps=300")
    actions = replayed(run.dir).action[:, :2]
    assert actions.min(0).tolist() == pytest.approx([-1, -1], abs=0.05)
    assert actions.max(0).tolist() == pytest.approx([1, 1], abs=0.05)


@pytest.mark.parametrize("bound", ["inf", "max"])
def test_unbounded_actions(bound):
    for algo in "ddpg", "td3", "sac":
        with pytest.raises(ConfigError, match="finite bounds, or use algo=ppo"):
            parts(f"algo={algo} env=tiny:Unbounded env.kwargs.bound='{bound}'")
    run = train(tiny("Unbounded", "ppo"), f"env.kwargs.bound='{bound}' steps=1000 algo.actor_lr=0.02")
    assert rlrun.load(run.dir)([1.0]) > 2  # it starts at 0, and is paid for 3


def test_actions_with_one_bound_learn_alike_wherever_that_bound_is():
    runs = [train(tiny("Unbounded", "ppo"), f"env.kwargs.low={low} steps=900 algo.actor_lr=0.02") for low in (0, 5)]
    near, far = (rlrun.load(run.dir)([1.0]) for run in runs)
    assert near > 0.5 and far == pytest.approx(near + 5, abs=0.05)


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_an_environment_may_reuse_its_array(algo):
    copying, reusing = (train(tiny("Counter", algo), f"env.kwargs.reuse={reuse} steps=120") for reuse in (False, True))
    assert same_weights(copying.dir, reusing.dir)


@pytest.mark.parametrize("algo", [algo for algo in ALGORITHMS if algo != "nfqca"])  # it fits once for all environments
def test_parallel_environments_change_no_count(algo):
    own = {"reinforce": "algo.episodes=24", "a2c": "algo.rollout_steps=48", "a3c": "algo.rollout_steps=48"}.get(
        algo, ""
    )
    counts = set()
    for n in 1, 3, 8:
        run = train(tiny("Constant", algo), own, f"algo.n_envs={n} steps=240 eval.every=50 checkpoint.every=70")
        counts.add(
            (
                run.summary["updates"],
                len(curve(run.dir, "eval/return")),
                (run.dir / "rlrun.log").read_text().count("saved"),
            )
        )
    assert len(counts) == 1 and counts.pop()[1:] == (6, 4)


@pytest.mark.parametrize("algo", ["reinforce", "ddpg", "ppo"])
@pytest.mark.parametrize("field", ["observation", "reward"])
def test_a_non_finite_number_stops_the_run_and_keeps_the_checkpoint(algo, field):
    with pytest.raises(NotFinite, match=f"step 129: the environment's {field}"):
        train(
            tiny("Faulty", algo),
            f"env.kwargs={{fault:{field},at:130}} steps=500 checkpoint.every=100 hydra.run.dir=run",
        )
    assert summary("run")["status"] == "failed" and stored("run")["steps"] == 100


@pytest.mark.parametrize("algo", ["ddpg", "dqn"])
def test_divergence_stops_the_run(algo):
    with pytest.raises(NotFinite, match=r"step \d+: (loss/|the policy's action)"):
        train(tiny("Walk", algo), "algo.critic_lr=1e30 steps=500 checkpoint.every=40 hydra.run.dir=run")
    assert stored("run")["steps"] == 40 and all(x.isfinite().all() for x in stored("run")["weights"].values())


def test_an_endless_episode_is_capped(capsys):
    run = train("env=tiny:Constant env.kwargs.truncate=false steps=10 eval.episodes=1")
    assert run.eval_return == 10_000 and "episodes of at most 10,000" in capsys.readouterr().out


@pytest.mark.parametrize("space", [name for name in environments.SPACES if name != "text"])
@pytest.mark.parametrize("algo", ["reinforce", "ddpg", "ppo", "dqn"])
def test_every_observation_space_trains(algo, space):
    run = train(
        small(algo), f"env=tiny:AnySpace env.kwargs={{observes:{space},acts:discrete}} algo.normalize_obs=true steps=60"
    )
    policy, space = rlrun.load(run.dir), environments.SPACES[space]
    space.seed(0)
    seen = [policy.spaces.observations.encode(policy._batch(space.sample(), None)[0]) for _ in range(8)]
    obs = policy.spaces.observations.stack(None, {key: np.concatenate([x[key] for x in seen]) for key in seen[0]}, True)
    obs, agent = policy.agent.tensors(obs), policy.agent
    output = agent.critic(obs) if algo == "dqn" else agent.policy(obs) if algo == "ddpg" else agent.actor(obs).z
    assert run.summary["updates"] > 0 and output.std(0).min() > 0  # what is observed reaches the decision


@pytest.mark.parametrize("space", ["grid", "scalar", "integers", "multi_discrete", "multi_binary", "tuple", "dict"])
@pytest.mark.parametrize("algo", ["reinforce", "ddpg", "td3", "sac", "dqn", "trpo"])
def test_every_action_space_trains_or_is_refused_with_a_way_out(algo, space):
    overrides = f"env=tiny:AnySpace env.kwargs.acts={space} steps=60"
    if algo == "dqn" or (algo == "sac" and space not in ("grid", "scalar", "integers")):
        with pytest.raises(ConfigError, match="Use algo=ppo"):
            parts(small(algo), overrides)
        algo = "ppo"
    assert train(small(algo), overrides).summary["updates"] > 0


def test_an_unusable_space_is_refused():
    with pytest.raises(ConfigError, match="Text space"):
        parts("env=tiny:AnySpace env.kwargs.observes=text")


def test_a_buffer_must_fit_in_memory_and_is_no_larger_than_the_run():
    with pytest.raises(ConfigError, match=r"algo.buffer_size=10000000000 would take 15,\d\d\d.\d GB"):
        parts("algo=ddpg env=Humanoid-v4 steps=1e10 algo.buffer_size=1e10")
    assert parts("algo=ddpg env=Humanoid-v4 steps=1000 algo.buffer_size=1e10").memory < 2e6


def test_the_default_precision_learns_a_small_signal_on_a_large_offset():
    common = "algo=ddpg tuned=false env=tiny:Offset steps=400 algo.warmup_steps=200 algo.normalize_obs=true"
    common += " algo.actor_lr=1e-3 threads=1"
    default, exact = train(common), train(common, "precision=fp32")
    assert default.eval_return > 0.9 and same_weights(default.dir, exact.dir)


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_the_seed_alone_decides_the_weights(algo):
    common = tiny("Walk", algo), "steps=200 algo.normalize_obs=true algo.schedule.critic_lr.to=0"
    first, other = train(*common), train(*common, "seed=1")
    again = train(*common, "eval.every=33 eval.episodes=3 log_every=7 checkpoint.every=41")
    assert same_weights(first.dir, again.dir) and not same_weights(first.dir, other.dir)


def test_no_two_environments_share_a_random_stream():
    seeds = []

    class Spy(environments.Constant):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            return super().reset(seed=seed)

    for seed in 0, 1:
        rlrun.train("a2c", Spy, [f"seed={seed}", "algo.n_envs=4", "steps=100", "eval.every=0"])
    seeds = [
        seed
        for seed in seeds
        if seed - number(0, "inspection") not in (0, 1, 2) and seed - number(1, "inspection") not in (0, 1, 2)
    ]
    assert len(seeds) > 50 and len(set(seeds)) == len(seeds)


def test_evaluation_does_not_favour_short_episodes():
    assert train("env=tiny:ShortOrLong steps=1 eval.episodes=400").eval_return == pytest.approx(50, abs=7)


def test_curves_have_the_promised_tags_and_the_numbers_in_info():
    run = train(tiny("Counter", "ddpg"), "steps=100 log_every=20 algo.schedule.noise_sigma={to:0.3,over:0.5}")
    tags = {value.tag for _, value in events(run.dir)}
    assert tags >= {"train/return", "train/length", "eval/return", "loss/actor", "loss/critic", "time/steps_per_second"}
    assert "_hparams_/session_start_info" in tags and "info/name" not in tags
    last = {tag: curve(run.dir, tag)[-1][1] for tag in ("info/t", "info/terms/twice", "info_last/is_success")}
    assert last == {"info/t": 3, "info/terms/twice": 6, "info_last/is_success": 1}
    assert [path.name for path in run.dir.iterdir() if path.is_dir()] == [".hydra"]


def test_a_cosine_schedule_starts_and_ends_slowly():
    run = train(tiny("Walk", "ppo"), "steps=600 log_every=100 algo.clip=1 algo.schedule.clip={to:5,shape:cosine}")
    assert [x for _, x in curve(run.dir, "schedule/clip")] == pytest.approx([1.268, 2, 3, 4, 4.732, 5], abs=1e-3)


def test_schedules_move_a_setting():
    run = train(
        tiny("Walk", "ddpg"),
        "steps=800 log_every=100 algo.warmup_steps=800 algo.schedule.noise_sigma={to:0.5,over:0.5}",
    )
    assert [x for _, x in curve(run.dir, "schedule/noise_sigma")][:6] == pytest.approx([0.2, 0.3, 0.4, 0.5, 0.5, 0.5])
    frozen = tiny("Walk", "ddpg"), "algo.schedule.actor_lr={to:0,over:0.1}"
    short, long = (stored(train(*frozen, f"steps={steps}").dir)["weights"] for steps in (150, 250))
    assert torch.equal(short["actor.net.0.weight"], long["actor.net.0.weight"])
    assert not torch.equal(short["critic.net.0.weight"], long["critic.net.0.weight"])


def test_stops_at_a_target_return():
    run = train("tuned=false env=tiny:Constant steps=1000 eval.every=50 stop_at_return=5")
    assert (run.summary["status"], run.summary["steps"]) == ("finished", 50)


def test_wrappers_shape_what_is_learned_but_not_what_is_logged():
    run = train(
        tiny("Constant", "ddpg"), "steps=20 env.wrappers=[{_target_:tiny.Scaled,factor:7},TimeAwareObservation]"
    )
    batch = replayed(run.dir)
    assert batch.reward[0] == 7 and batch.obs["vector"].shape[1] == 2
    assert run.eval_return == curve(run.dir, "train/return")[0][1] == 5


def test_action_repeat_sums_rewards():
    run = train("tuned=false env=tiny:Counter env.action_repeat=2 steps=3")
    assert curve(run.dir, "train/length") == [(3, 3)] and run.eval_return == 15


def test_reinforce_learns_cartpole_with_its_defaults():
    assert train("").eval_return >= 475


def test_the_time_left_is_not_predicted_from_a_pause():
    assert str(Status(1000, 10_000, 100, None)).endswith("0:01:30 left")
    assert str(Status(1000, 10_000, 0.02, None)).endswith(" - left")


def test_the_speed_shown_spans_several_long_updates(monkeypatch):
    shown, clock = [], SimpleNamespace(perf_counter=lambda: now)
    record = SimpleNamespace(recent=[], listener=SimpleNamespace(show=lambda _, status: shown.append(status.speed)))
    run = SimpleNamespace(config=SimpleNamespace(log_every=1, steps=10**6), record=record, dir=Path(), steps=0)
    monkeypatch.setattr(chores, "time", clock)
    logging, now = chores.Logging(run), 0
    for seconds, steps in [*[(0.25, 250)] * 4, (9, 0)] * 12:  # 1,000 steps in each 10 s
        now, run.steps = now + seconds, run.steps + steps
        logging.on_tick(run)
    assert shown[-10:] == pytest.approx([100] * 10, rel=0.15)

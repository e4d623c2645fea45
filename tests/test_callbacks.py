from collections import deque
from types import SimpleNamespace

import numpy as np
import own
import pytest
import torch
from helpers import ALGORITHMS, broken_and_resumed, curve, events, same_weights, stored, summary, tiny, train

import rlrun
from rlrun.errors import ConfigError


def with_callbacks(overrides, *callbacks):
    return rlrun.train(overrides=overrides.split(), callbacks=list(callbacks))


def test_events_come_in_order_with_what_they_promise():
    heard = []

    class Listener(rlrun.Callback):
        every = 4

        def on_start(self, run):
            heard.append(("start", run.steps, run.config.steps, run.config["algo"]["name"], run.dir.is_dir()))

        def on_episode(self, run, episode):
            heard.append(("episode", run.steps, episode.total, episode.length, episode.info["info_last/t"]))

        def on_interval(self, run):
            heard.append(("interval", run.steps, run.envs.get_attr("t")))

        def on_evaluation(self, run, returns):
            heard.append(("evaluation", run.steps, returns))

        def on_end(self, run):
            heard.append(("end", run.steps, run.status))

    with_callbacks(f"{tiny('Counter', 'ppo')} steps=9 eval.every=8", Listener())
    assert heard == [
        ("start", 0, 9, "ppo", True),
        ("interval", 4, (4,)),
        ("episode", 5, 15, 5, 5),
        ("interval", 8, (3,)),
        ("evaluation", 8, [15, 15]),
        ("evaluation", 9, [15, 15]),
        ("end", 9, "finished"),
    ]


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_a_curriculum_resumes_exactly(algo):
    common = tiny("Levelled", algo), "algo.n_envs=2 steps=240 checkpoint.every=100"
    resumed, unbroken = broken_and_resumed(*common, at=170, callbacks="{_target_:own.Harder,rise:2}")
    assert same_weights(resumed, unbroken) and not same_weights(unbroken, train(*common).dir)
    assert [x for _, x in curve(resumed, "curriculum/level")] == [2, 4, 6, 8, 10, 12, 14, 16]
    assert curve(resumed, "curriculum/episodes") == curve(unbroken, "curriculum/episodes")
    *_, last = (value.histo for _, value in events(resumed) if value.tag == "curriculum/totals")
    assert last.num == sum(last.bucket) == curve(resumed, "curriculum/episodes")[-1][1]


def test_a_callback_may_change_a_simulators_physics():
    class Heavier(rlrun.Callback):
        every = 25

        def on_interval(self, run):
            run.envs.set_attr("g", run.steps / 10)

    common = "algo=ppo env=Pendulum tuned=false algo.rollout_steps=64 eval.episodes=1 env.max_episode_steps=60 steps="
    extended = rlrun.resume(with_callbacks(f"{common}110", Heavier()).dir, ["steps=200"], callbacks=[Heavier()])
    assert same_weights(extended.dir, with_callbacks(f"{common}200", Heavier()).dir)


def test_a_setting_that_a_callback_changes_takes_effect_and_resumes():
    class Still(rlrun.Callback):
        def on_start(self, run):
            if not run.steps:
                run.agent.actor_lr = 0

    run = with_callbacks(f"{tiny('Walk', 'ddpg')} steps=60", Still())
    before = stored(run.dir)["weights"]["actor.net.0.weight"]
    rlrun.resume(run.dir, ["steps=70"], callbacks=[Still()])
    assert torch.equal(before, stored(run.dir)["weights"]["actor.net.0.weight"])
    rlrun.resume(run.dir, ["steps=80", "algo.actor_lr=0.1"], callbacks=[Still()])
    assert not torch.equal(before, stored(run.dir)["weights"]["actor.net.0.weight"])


def test_stop_finishes_the_run_for_good_and_state_dict_decides_what_is_saved():
    class Enough(rlrun.Callback):
        count = np.zeros(1)

        def on_episode(self, run, episode):
            self.count = self.count + 1
            if self.count == 3:
                run.stop()

        def state_dict(self):
            return {"n": self.count}

        def load_state_dict(self, state):
            self.count = state["n"]

    run, again = with_callbacks("tuned=false env=tiny:Constant steps=100", Enough()), Enough()
    assert (run.summary["status"], run.summary["steps"], run.eval_return) == ("finished", 15, 5)
    assert rlrun.resume(run.dir, callbacks=[again]).summary["steps"] == 15 and again.count == 3
    with pytest.raises(ConfigError, match=r"\[Enough\]. Pass the same again"):
        rlrun.resume(run.dir)


def test_attributes_of_every_kind_come_back():
    def holder(**attributes):
        callback = rlrun.Callback()
        vars(callback).update(attributes)
        return callback

    plain = {"a": b"", "b": {1: (2.5, None), "x": {"y"}}, "c": np.uint16(7), "d": 2**100, "e": SimpleNamespace(f=[1])}
    first = holder(**plain, recent=deque([1, 2], 2), odd=torch.ones(1).bfloat16())
    run, again = with_callbacks("env=tiny:Constant steps=1", first), holder(recent=deque(maxlen=2))
    rlrun.resume(run.dir, callbacks=[again])
    assert vars(again) == plain | {"recent": deque([1, 2])} and again.recent.maxlen == 2
    assert "built again on resuming: Callback.odd" in (run.dir / "rlrun.log").read_text()


def test_a_callback_that_raises_costs_no_training_and_is_called_again():
    with pytest.raises(AttributeError, match="push"):
        train("tuned=false env=tiny:Constant steps=100 callbacks=[own.Harder] hydra.run.dir=run")
    assert stored("run")["steps"] == 30 and summary("run")["status"] == "failed"
    with pytest.raises(AttributeError, match="push"):
        rlrun.resume("run")
    assert summary("run")["steps"] == 30


def test_mistakes_in_a_callback_are_named(capsys):
    class Typo(rlrun.Callback):
        def on_step(self, run):
            pass

    with_callbacks("env=tiny:Constant steps=1", Typo())
    assert "Typo.on_step is not an event" in capsys.readouterr().out
    Typo.on_interval = Typo.on_step
    with pytest.raises(ConfigError, match="write: every = "):
        with_callbacks("steps=1", Typo())
    with pytest.raises(ConfigError, match="list of instances"):
        with_callbacks("steps=1", own.Harder)

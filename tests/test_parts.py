"""Networks, encoders, optimisers and replay from the config, and starting from another run's networks."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import (
    ALGORITHMS,
    OFF_POLICY,
    broken_and_resumed,
    parts,
    replayed,
    same_weights,
    small,
    stored,
    tiny,
    train,
    write,
)
from torch import nn

import rlrun
from rlrun.errors import ConfigError
from rlrun.main import main
from rlrun.nn.networks import MLP, TwinQ
from rlrun.nn.optim import OPTIMIZERS

OWN_NETS = "algo.actor_net=own.Regularised algo.critic_net={_target_:own.Regularised,width:6}"
DISTINCT = [algo for algo in ALGORITHMS if algo not in ("dpg", "ddpg_2016")]


def with_critic(algo):
    return tiny("Walk", algo) + " algo.weight=advantage" * (algo == "reinforce")


def widths(network):
    return [layer.out_features for layer in network.modules() if isinstance(layer, nn.Linear)]


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_widths_activation_and_layer_norm(algo):
    agent = parts(
        with_critic(algo), "algo.actor_hidden=[5] algo.critic_hidden=[7,3] algo.activation=gelu algo.layer_norm=true"
    ).agent
    sizes = {size for weight in agent.critic.parameters() for size in weight.shape}
    assert {7, 3} <= sizes and 16 not in sizes and (algo == "dqn" or widths(agent.actor)[:-1] == [5])
    kinds = {type(layer) for layer in agent.critic.modules()}
    assert nn.GELU in kinds and not {nn.ReLU, nn.Tanh} & kinds and (nn.LayerNorm in kinds or algo in ("td3", "sac"))


def test_stacked_twins_compute_what_their_two_networks_do():
    torch.manual_seed(0)
    nets, x = [MLP(3, [5, 4], 1, "silu", layer_norm=True) for _ in range(2)], torch.randn(6, 3)
    for net in nets:
        nn.init.normal_(net[1].weight), nn.init.normal_(net[4].bias)
    supply = iter(nets)
    twins = TwinQ(2, 1, lambda *_: next(supply))
    torch.testing.assert_close(twins(x[:, :2], x[:, 2:]), torch.stack([net(x)[:, 0] for net in nets]))
    torch.testing.assert_close(twins(x[:, :2], x[:, 2:], first_only=True), nets[0](x).T)


@pytest.mark.parametrize("algo", DISTINCT)
def test_a_network_with_dropout_and_batch_norm_trains_resumes_and_acts_in_evaluation_mode(algo):
    common = with_critic(algo), OWN_NETS, "algo.optimizer=adamw steps=200 checkpoint.every=70"
    resumed, unbroken = broken_and_resumed(*common, at=170)
    assert same_weights(resumed, unbroken)
    statistics = [x for name, x in stored(unbroken)["weights"].items() if name.endswith("running_mean")]
    assert statistics and all(x.any() for x in statistics)
    assert same_weights(unbroken, train(*common, "eval.every=20").dir)
    policy = rlrun.load(unbroken)
    alone, in_a_batch = policy([2.0]), policy([[2.0], [-9.0], [2.0]])
    assert alone == pytest.approx(in_a_batch[0], abs=1e-5) and in_a_batch[0] == in_a_batch[2]


def test_batch_norm_sees_each_batch_once_and_such_a_policy_exports():
    run = train(tiny("Walk", "td3"), OWN_NETS, "steps=60")
    counts = {
        name: int(x)
        for name, x in stored(run.dir)["weights"].items()
        if name.endswith("tracked") and "target" not in name
    }
    assert list(counts.values()) == [5, 10, 10]  # neither acting, nor the targets, nor the actor's loss count
    pytest.importorskip("onnxruntime")
    main(["export", str(run.dir)])  # which compares with the policy
    assert (run.dir / "policy.onnx").exists()


def test_online_reinforce_takes_batch_norm():
    assert train(with_critic("reinforce"), OWN_NETS, "algo.update=online steps=40").summary["updates"]


@pytest.mark.parametrize("algo", ["ddpg", "ppo", "dqn"])
def test_an_encoder_gets_a_dicts_parts_by_name(algo):
    run = train(
        small(algo), "env=tiny:AnySpace env.kwargs={observes:mixed,acts:discrete} algo.encoder=own.ByName steps=60"
    )
    encoder = next(layer for layer in rlrun.load(run.dir).agent.modules() if hasattr(layer, "shapes"))
    assert encoder.shapes == encoder.seen == {"camera": (9, 12, 16), "joints": (2,)} and run.summary["updates"]


def test_an_encoder_may_take_its_number_of_outputs():
    assert parts(tiny("Walk", "sac"), "algo.encoder=own.Sized").agent.encoder.size == 64
    assert parts(tiny("Walk", "sac"), "algo.encoder=own.Sized algo.encoder.outputs=5").agent.encoder.size == 5


@pytest.mark.parametrize(
    "typed, message",
    [
        ("algo.critic_net=own.TooWide", r"algo.critic_net must map \[batch, 2\] to \[batch, 1\].*\[2, 2\]"),
        ("algo.actor_net=own.Regularized", "algo.actor_net.*Did you mean Regularised"),
        ("algo.actor_net={_target_:own.Regularised,depth:2}", "algo.actor_net.*depth"),
        ("algo.actor_net=os.mkdir", "not a subclass"),
        ("algo.replay=own.Regularised", "algo.replay.*not a subclass"),
        ("callbacks=[os.mkdir]", "callbacks.*not a subclass"),
        ("algo.optimizer=adamm", "Did you mean adam"),
        ("algo.freeze=[actr]", "no layer actr. Did you mean actor"),
    ],
)
def test_a_part_that_cannot_work_is_named(typed, message):
    with pytest.raises(ConfigError, match=message):
        parts(tiny("Walk", "ddpg"), typed)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimisers_match_torchs(name):
    torch.manual_seed(0)
    ours, x = nn.Linear(3, 2), torch.randn(5, 3)
    theirs, decay = copy.deepcopy(ours), {} if name == "rprop" else {"weight_decay": 0.1}
    optimizer = OPTIMIZERS[name](ours, lr=torch.tensor(0.01), **{key: torch.tensor(x) for key, x in decay.items()})
    reference = getattr(torch.optim, OPTIMIZERS[name].__name__)(theirs.parameters(), lr=0.01, **decay)
    for _ in range(20):
        optimizer.minimize(ours(x).square().sum())
        reference.zero_grad()
        theirs(x).square().sum().backward()
        reference.step()
    torch.testing.assert_close(ours.weight, theirs.weight)


@pytest.mark.parametrize("algo", DISTINCT)
def test_frozen_layers_stay_as_they_are_under_weight_decay(algo):
    common = with_critic(algo), "algo.freeze=['*.0.weight'] algo.optimizer=sgd algo.weight_decay=0.1 steps=100"
    before, after = parts(*common).agent.state_dict(), stored(train(*common).dir)["weights"]
    moved = {name for name in before if "target" not in name and not torch.equal(before[name], after[name])}
    assert any(name.endswith(".2.weight") for name in moved) and not any(name.endswith(".0.weight") for name in moved)


@pytest.mark.parametrize("algo", ["ddpg", "sac", "dqn"])
def test_a_users_replay_is_used_and_resumes(algo):
    common = tiny("Walk", algo), "steps=120 checkpoint.every=70"
    resumed, unbroken = broken_and_resumed(*common, "algo.replay={_target_:own.Newest,window:4}", at=100)
    assert same_weights(resumed, unbroken) and not same_weights(unbroken, train(*common).dir)


def test_a_users_settings_have_their_own_ranges_and_all_their_state_resumes():
    own = "algo._target_=own.Stateful +algo.alpha=0 +algo.weight=0.5"  # names that shipped algorithms use otherwise
    assert same_weights(*broken_and_resumed(tiny("Walk", "ddpg"), own, "steps=120 checkpoint.every=70", at=100))
    with pytest.raises(ConfigError, match="algo.alpha=high must be as annotated.*float"):
        parts(tiny("Walk", "ddpg"), own.replace("alpha=0", "alpha=high"))
    with pytest.raises(ConfigError, match="Stateful needs algo.weight"):
        parts(tiny("Walk", "ddpg"), own.rpartition(" ")[0])


def test_state_that_cannot_be_saved_is_named_before_training(capsys):
    write(
        "mine.py",
        "import itertools, own\n"
        "class Mine(own.Same):\n def build(self):\n  super().build()\n  self.ids = itertools.count()",
    )
    train(tiny("Walk", "ddpg"), "algo._target_=mine.Mine steps=1")
    assert "built again on resuming: ids" in capsys.readouterr().out


def test_a_copy_of_an_agent_acts_with_its_own_weights():
    agent, obs = parts(tiny("Walk", "ddpg"), "algo.noise_sigma=0").agent, {"vector": np.ones((1, 1), np.float32)}
    twin = copy.deepcopy(agent)
    twin.actor.requires_grad_(False).net[-1].bias.fill_(100)
    assert twin.explore(obs) == 1 and agent.explore(obs) < 0.9


@pytest.mark.parametrize("algo", DISTINCT)
def test_init_from_takes_shapes_networks_and_statistics(algo):
    first = train(with_critic(algo), "algo.hidden=[5,7] algo.activation=elu algo.normalize_obs=true steps=200")
    plain = with_critic(algo).replace("algo.hidden=[16,16]", "").replace("Walk", "Levelled")
    second = train(plain, f"init_from='{first.dir / 'best.pt'}' seed=1 steps=1")
    before, after = stored(first.dir)["weights"], stored(second.dir)["weights"]
    networks = [name for name in before if name.startswith(("actor.", "critic.", "normalizer."))]
    assert all(torch.equal(before[name], after[name]) for name in networks) and after["normalizer.count"] > 100
    assert not any(x.any() for name, x in after.items() if "optimizer" in name and "decay" not in name)
    assert rlrun.load(second.dir)([1.0]) == rlrun.load(first.dir)([1.0])
    if algo in OFF_POLICY:
        assert all(
            torch.equal(x, after[name.replace("_target.network", "")]) for name, x in after.items() if "_target" in name
        )


def test_init_from_explores_with_that_policy_crosses_algorithms_and_is_not_needed_to_resume(capsys):
    first = train(tiny("Constant", "ddpg"), "steps=60")
    second = train(tiny("Constant", "td3"), f"init_from='{first.dir}' algo.noise_sigma=0 steps=10")
    assert "actor. Starting afresh: critic" in capsys.readouterr().out
    assert replayed(second.dir).action == pytest.approx(rlrun.load(first.dir)([1.0])[0])
    first.dir.rename("gone")
    assert rlrun.resume(second.dir, ["steps=20"]).summary["steps"] == 20


@pytest.mark.parametrize(
    "typed, message",
    [
        ("env=Pendulum", "does not fit Pendulum-v1: its observation is 1 numbers, not 3 numbers"),
        ("env.kwargs.discrete=true", "its action is 1 numbers, not a choice among 2"),
        ("algo.hidden=[3]", "Leave out algo.hidden"),
        ("algo=sac", "Use algo=ddpg"),
        ("init_from=nowhere", "init_from: There is no checkpoint.pt"),
    ],
)
def test_init_from_refuses_what_does_not_fit(typed, message):
    train(tiny("Walk", "ddpg"), "steps=1 hydra.run.dir=first")
    with pytest.raises(ConfigError, match=message):
        train("algo=ddpg env=tiny:Walk init_from=first steps=1", typed)
    assert not list(Path().glob("outputs/*"))

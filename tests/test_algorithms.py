"""Each algorithm against values known in advance."""

import numpy as np
import pytest
import torch
from helpers import ALGORITHMS, OFF_POLICY, curve, parts, small, stored, tiny, train
from torch import distributions, nn

import rlrun
from rlrun.algorithms.ddpg import leaning
from rlrun.algorithms.trpo import conjugate_gradient
from rlrun.experience.timestep import Trajectories
from rlrun.nn.optim import Adam, Target
from rlrun.nn.policies import Distribution, SquashedGaussianActor
from rlrun.nn.random import Random
from rlrun.nn.shapes import ActionShape

FAST = {
    "reinforce": "algo.actor_lr=0.01 algo.episodes=16 algo.n_envs=16 algo.normalize_weights=true steps=4000",
    "a2c": "algo.actor_lr=0.01 algo.critic_lr=0.01 steps=3000 algo.entropy_bonus=0",
    "a3c": "algo.actor_lr=0.005 algo.critic_lr=0.01 steps=3000 algo.entropy_bonus=0",
    "nfqca": "algo.restart_critic=false algo.critic_epochs=8 algo.noise_sigma=0.4 algo.pre_tanh_penalty=0.01 steps=250",
    "ppo": "algo.actor_lr=0.005 algo.critic_lr=0.01 steps=2000",
    "trpo": "algo.max_kl=0.05 algo.critic_lr=0.01 steps=2000",
    "dqn": "algo.critic_lr=0.01 algo.updates_per_step=1 algo.target_every=5 steps=600",
    "sac": "algo.actor_lr=0.003 algo.critic_lr=0.01 algo.alpha=0.01 algo.alpha_lr=0 algo.tau=0.2 steps=700",
}


def fast(algo):
    common = "algo.actor_lr=0.003 algo.critic_lr=0.01 algo.tau=0.2 algo.noise_sigma=0.3 steps=800"
    return FAST.get(algo, common + " algo.critic_l2=null" * (algo == "ddpg_2016"))


@pytest.mark.parametrize("terminate", [False, True])
@pytest.mark.parametrize("algo", ["ddpg", "dpg", "td3", "sac", "dqn", "nfqca", "a2c", "a3c", "ppo", "trpo"])
def test_critic_bootstraps_through_a_time_limit_but_not_a_termination(algo, terminate):
    # Rewards of 1 for ever are worth 10. A one-step episode that sets both flags is worth 1.
    calm = "algo.schedule.critic_lr.to=0 algo.gamma=0.9" + " algo.gae_lambda=0" * (algo not in [*OFF_POLICY, "nfqca"])
    run = train(tiny("Constant", algo), fast(algo), calm, "env.kwargs={terminate:true,length:1}" * terminate)
    assert rlrun.load(run.dir).value([1.0]) == pytest.approx(1 if terminate else 10, rel=0.1)


@pytest.mark.parametrize("algo", [algo for algo in ALGORITHMS if algo != "dqn"])
def test_finds_an_optimum_off_centre(algo):
    run = train(small(algo), "env=tiny:OffCentre", fast(algo), "algo.warmup_steps=200" * (algo in OFF_POLICY))
    action = rlrun.load(run.dir)(np.ones(1))
    assert abs(action - [0.8, 0, 2]).max() < 6 and abs(action[0] - 0.8) < 0.15 and action[2] == 2


@pytest.mark.parametrize("algo", ["reinforce", "ddpg", "td3", "dqn", "a2c", "ppo", "trpo"])
def test_learns_discrete_spaces_that_start_below_zero(algo):
    run = train(small(algo), "env=tiny:Echo", fast(algo), "algo.pre_tanh_penalty=0.01" * (algo in ("ddpg", "td3")))
    policy = rlrun.load(run.dir)
    assert [policy(shown) for shown in (-1, 0, 1)] == [-1, 0, 1]
    assert run.eval_return == 1


@pytest.mark.parametrize("weight", ["return", "advantage", "q"])
@pytest.mark.parametrize("update", ["online", "batch", "minibatch"])
def test_every_variant_of_reinforce_learns(update, weight):
    # 17 one-step episodes in minibatches of 16 leave a last one of a single row.
    variant = f"algo.update={update} algo.weight={weight} algo.episodes=17 algo.actor_lr=0.005 algo.critic_lr=0.01"
    length = f"steps={1000 if update == 'online' else 3000} algo.normalize_weights={update == 'batch'}"
    assert train(small("reinforce"), variant, length, "env=tiny:Echo eval.episodes=20").eval_return == 1
    assert np.isfinite(train(small("reinforce"), variant, "env=tiny:OffCentre steps=100").eval_return)


def two_steps(overrides):
    """A linear Gaussian policy with mean 0 and deviation 1, and an episode with rewards [1, 0]."""
    agent = parts("tuned=false env=tiny:AnySpace algo.hidden=[] algo.log_std=0 algo.gamma=0.5", overrides).agent
    nn.init.zeros_(agent.actor.net[0].weight)
    obs, last = {"vector": np.float32([[1, 0], [0, 1]])}, np.array([False, True])
    return agent, Trajectories(obs, np.float32([[3, -1], [0.5, 0.5]]), np.float32([1, 0]), obs, last, last)


def test_reinforce_gradient_worked_out_on_paper():
    # Only the first step has a return, 1. Its unclipped action is (3, -1): dlogp/dmean = a, dlogp/dlogstd = a^2 - 1.
    agent, episode = two_steps("")
    optimizer, gradients = agent.actor_optimizer, []
    optimizer.minimize = lambda loss: gradients.extend(torch.autograd.grad(-loss, optimizer.weights))
    agent.learn(episode)
    assert [gradient.tolist() for gradient in gradients] == [[4, 0], [[1.5, 0], [-0.5, 0]], [1.5, -0.5]]


def test_online_reinforce_steps_from_last_to_first():
    agent, episode = two_steps("algo.update=online")
    seen = []
    agent.ascend = lambda obs, action, returns: seen.append(returns.tolist())
    agent.learn(episode)
    assert seen == [[0], [1]]


def test_td3_moves_its_actor_every_second_update():
    weights = stored(train(tiny("Walk", "td3"), "steps=60").dir)["weights"]
    assert weights["critic_optimizer.decay1"] == pytest.approx(0.9**10)
    assert weights["actor_optimizer.decay1"] == pytest.approx(0.9**5)


def test_trpo_stays_in_its_trust_region():
    divergences = [kl for _, kl in curve(train(tiny("Walk", "trpo"), "steps=960 log_every=48").dir, "train/kl")]
    assert 0.003 < np.median(divergences) <= max(divergences) <= 0.01


def test_ppo_stops_pushing_once_the_ratio_is_clipped():
    agent = parts(tiny("Constant", "ppo"), "algo.actor_lr=0.001").agent
    obs, action = {"vector": np.ones((2, 1), np.float32)}, np.float32([[0.5], [-0.5]])
    old = agent.assess(obs, action, obs)[2].numpy()
    for _ in range(300):
        agent.update(rlrun.agents.Samples(obs, action, old, np.float32([1, -1]), np.zeros(2, np.float32)))
    ratio = np.exp(agent.assess(obs, action, obs)[2].numpy() - old)
    assert 1.2 <= ratio[0] < 1.5 and 0.5 < ratio[1] <= 0.8


def test_sac_temperature_moves_towards_the_target_entropy():
    def alpha(target):
        run = train(tiny("Constant", "sac"), f"steps=150 algo.alpha_lr=0.01 algo.target_entropy={target}")
        return curve(run.dir, "train/alpha")[-1][1]

    assert alpha(-5) < 0.7 and alpha(5) > 1.4


def test_expectile_loss_weighs_the_two_sides():
    too_low = torch.tensor([True, False])
    assert leaning(too_low, torch.tensor(0.5)).tolist() == [1, 1]
    assert leaning(too_low, torch.tensor(0.25)).tolist() == [0.5, 1.5]


def test_conjugate_gradient_solves_a_system():
    matrix = torch.tensor([[4.0, 1], [1, 3]])
    assert conjugate_gradient(matrix.mv, torch.tensor([6.0, 7]), 5).tolist() == pytest.approx([1, 2], abs=1e-5)


def test_adam_matches_torchs():
    torch.manual_seed(0)
    ours = nn.Linear(3, 2)
    theirs, x = Target(ours).requires_grad_(True), torch.randn(5, 3)
    optimizer = Adam(ours, lr=torch.tensor(0.01), l2=torch.tensor(0.1), max_grad_norm=torch.tensor(0.5))
    reference = torch.optim.Adam(theirs.parameters(), lr=0.01, weight_decay=0.1)
    for _ in range(30):
        optimizer.minimize(ours(x).square().sum())
        reference.zero_grad()
        theirs(x).square().sum().backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        reference.step()
    torch.testing.assert_close(ours.weight, theirs.network.weight)


def test_distributions_match_torchs():
    torch.manual_seed(0)
    ours = [Distribution(ActionShape(2, (3,)), torch.randn(4, 5), torch.randn(2)) for _ in range(2)]
    gaussian = [distributions.Independent(distributions.Normal(d.z[:, :2], d.log_std.exp()), 1) for d in ours]
    choice = [distributions.OneHotCategorical(logits=d.z[:, 2:]) for d in ours]
    action = ours[0].sample(Random(np.random.SeedSequence(0)))
    close = torch.testing.assert_close
    close(ours[0].log_prob(action), gaussian[0].log_prob(action[:, :2]) + choice[0].log_prob(action[:, 2:]))
    close(ours[0].entropy(), gaussian[0].entropy() + choice[0].entropy())
    close(ours[0].kl(ours[1]), distributions.kl_divergence(*gaussian) + distributions.kl_divergence(*choice))

    actor, s = SquashedGaussianActor(3, 2, [4]), torch.randn(6, 3)
    action, log_prob = actor.sample(s, Random(np.random.SeedSequence(0)))
    mean, log_std = actor.net(s).chunk(2, -1)
    squashed = distributions.TransformedDistribution(
        distributions.Normal(mean, log_std.exp()), distributions.TanhTransform()
    )
    close(log_prob, squashed.log_prob(action).sum(-1), atol=1e-3, rtol=0)


def test_choices_are_drawn_with_their_probabilities():
    logits = torch.tensor([0.1, 0.2, 0.7]).log().expand(20_000, 3)
    drawn = Distribution(ActionShape(0, (3,)), logits, None).sample(Random(np.random.SeedSequence(0)))
    assert drawn.mean(0).tolist() == pytest.approx([0.1, 0.2, 0.7], abs=0.01)

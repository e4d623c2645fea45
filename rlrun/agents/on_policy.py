"""Learning from what the current policy has just done."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Annotated, Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from rlrun.agents.agent import Agent, Metrics
from rlrun.agents.diagnostics import explained_variance, measures, spread_over
from rlrun.agents.settings import Rate, Share
from rlrun.config.rules import Count, either, number
from rlrun.experience.returns import gae
from rlrun.experience.rollout import Rollout
from rlrun.experience.timestep import Timestep, Trajectories
from rlrun.nn.encoder import Moments
from rlrun.nn.modes import evaluating
from rlrun.nn.networks import MLP
from rlrun.nn.optim import Optimizer
from rlrun.nn.policies import StochasticActor
from rlrun.nn.shapes import Obs
from rlrun.nn.step import inference_step, leaves, map_leaves
from rlrun.system import resources

Batch = TypeVar("Batch", bound=tuple[Any, ...])


def standardized(x: Tensor) -> Tensor:
    """Mean 0 and standard deviation 1. A single value is left as it is, since that would erase it."""
    if len(x) == 1:
        return x
    centred = x - x.mean()
    return centred / (centred.square().mean().sqrt() + 1e-8)


class Critic(nn.Module):
    """V(s), or Q(s, a) if it is built with room for actions, in the units of the returns.

    The network itself predicts returns divided by their running magnitude, so one learning rate suits any rewards.
    """

    def __init__(self, agent: "OnPolicy", actions: int = 0) -> None:
        super().__init__()
        self.encoder = agent.new_encoder()
        self.net = agent.new_critic_net(self.encoder.size + actions, 1)
        self.returns = Moments()

    def forward(self, obs: Obs, action: Tensor | None = None) -> Tensor:
        s = self.encoder(obs)
        return self.net(s if action is None else torch.cat([s, action], -1)).squeeze(-1) * self.returns.magnitude()

    def loss(self, target: Tensor, obs: Obs, action: Tensor | None = None) -> Tensor:
        """The mean squared error in the network's own units. The targets count towards the running magnitude."""
        self.returns.update(target)
        return ((self(obs, action) - target) / self.returns.magnitude()).square().mean()


class OnPolicy(Agent):
    """A stochastic actor, whose experience goes to `learn` whenever `ready` says so, and is then dropped."""

    log_std: Annotated[float, number(-20, 5)]

    honours_masks = True
    curious = False  # whether the next update is to renew the diagnostics

    def build(self) -> None:
        self.actor = StochasticActor(self.new_encoder(), self.actions, self.new_actor_net, self.log_std)
        self.rollout, self.is_ready = Rollout(), False
        # Each row is held with its next observation, and copied once for learning.
        self.rollout.limit = 0.9 * resources.memory() / (4 * self.obs.nbytes * self.n_envs + 1000)

    def new_mlp(self, role: str, inputs: int, hidden: list[int], outputs: int) -> MLP:
        self.consulted |= {"activation", "layer_norm"}
        network = MLP(inputs, hidden, outputs, self.activation, self.layer_norm)
        return network.init_orthogonal(0.01 if role == "actor" else 1.0)

    def idle_settings(self) -> dict[str, str]:
        return super().idle_settings() | ({} if self.actions.continuous else {"log_std": "the actions are discrete"})

    def policy(self, obs: Obs) -> Tensor:
        return self.actor(obs).mode()

    @inference_step
    def explore(self, obs: Obs) -> Tensor:
        return self.actor(obs).sample(self.random)

    def ready(self, timestep: Timestep) -> bool:
        raise NotImplementedError

    def learn(self, data: Trajectories) -> Metrics:
        raise NotImplementedError

    def observe(self, timestep: Timestep) -> None:
        self.rollout.add(timestep)
        self.is_ready = self.ready(timestep)

    def learn_if_due(self) -> None:
        if self.is_ready:
            data, self.is_ready = self.rollout.take(), False
            self.updates += 1
            with self._diagnosing(data) if self.curious else nullcontext():
                self.metrics = self.learn(data)
            # Only now, so that `learn` saw the very policy that acted.
            if self.normalizer:
                self.normalizer.update(self.tensors(data.obs["vector"]))

    def diagnose(self) -> None:
        self.curious = True

    @contextmanager
    def _diagnosing(self, data: Trajectories) -> Iterator[None]:
        rows = spread_over(0, len(data.reward), bool(self.obs.image))
        obs = {key: x[rows] for key, x in data.obs.items()}
        self.diagnostics = measures(self, obs)
        with torch.no_grad(), evaluating(self):
            old = self.actor(self.tensors(obs)).detach() if isinstance(self.actor, StochasticActor) else None
        yield
        self.curious = False
        if old and "train/kl" not in self.metrics:
            with torch.no_grad(), evaluating(self):
                self.diagnostics["train/kl"] = old.kl(self.actor(self.tensors(obs))).mean().item()

    def minibatches(self, data: Batch, size: int, keep_rest: bool = False) -> Iterator[Batch]:
        """One shuffled pass. Rows that do not fill a batch are left out unless asked for, so shapes stay fixed."""
        rows = len(leaves(data)[0])
        order = self.random.generator.permutation(rows)
        shuffled = map_leaves(lambda x: x[order], data)
        for start in range(0, rows if keep_rest else max(1, rows - size + 1), size):
            yield map_leaves(lambda x, start=start: x[start : start + size], shuffled)  # type: ignore[misc]

    def abandon_episode(self, env: int) -> None:
        self.rollout.end_episode(env)
        super().abandon_episode(env)

    def snapshot(self) -> dict[str, Any]:
        return {**super().snapshot(), "rollout": self.rollout.snapshot()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.rollout.restore(state["rollout"])


class Samples(NamedTuple):
    """A rollout with its estimates: arrays on the way into a tensor step, tensors inside it."""

    obs: Any
    action: Any
    log_prob: Any  # under the policy that acted
    advantage: Any
    target: Any  # for the critic


class ActorCritic(OnPolicy):
    """Collects `rollout_steps` transitions, estimates their advantages with a critic, and calls `improve`."""

    rollout_steps: Count
    gae_lambda: Share
    critic_lr: Rate
    max_grad_norm: Annotated[Tensor | None, either(None, number(0, above=True))]

    def build(self) -> None:
        super().build()
        self.critic = Critic(self)
        self.critic_optimizer = self.new_optimizer(self.critic, lr=self.critic_lr)

    def new_optimizer(self, *networks: nn.Module, lr: Tensor, **options: Any) -> Optimizer:
        return super().new_optimizer(*networks, lr=lr, **{"max_grad_norm": self.max_grad_norm, "eps": 1e-5} | options)

    def improve(self, samples: Samples) -> Metrics:
        raise NotImplementedError

    def plan(self, steps: int) -> tuple[int, float]:
        passes, size = self.settings.get("epochs", 1), self.settings.get("batch_size", self.rollout_steps)
        return 4 * self.rollout_steps * self.obs.nbytes, steps * passes / min(size, self.rollout_steps)

    def ready(self, timestep: Timestep) -> bool:
        return len(self.rollout) * self.n_envs >= self.rollout_steps

    def learn(self, data: Trajectories) -> Metrics:
        value, next_value, log_prob = self.assess(data.obs, data.action, data.next_obs).cpu().numpy()
        gamma, lam = float(self.gamma), float(self.gae_lambda)
        advantage = gae(data.reward, value, next_value, data.terminated, data.last, gamma, lam)
        if self.curious:
            self.diagnostics |= explained_variance(value, advantage + value)
        return self.improve(Samples(data.obs, data.action, log_prob, advantage, advantage + value))

    @inference_step
    def assess(self, obs: Obs, action: Tensor, next_obs: Obs) -> Tensor:
        return torch.stack([self.critic(obs), self.critic(next_obs), self.actor(obs).log_prob(action)])

    def state_value(self, obs: Obs) -> Tensor:
        return self.critic(obs)

    def fit_critic(self, batch: Samples) -> Tensor:
        loss = self.critic.loss(batch.target, batch.obs)
        self.critic_optimizer.minimize(loss)
        return loss

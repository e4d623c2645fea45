"""Parts as a user would write them. Configs name them as own.Name."""

import os
import random

import numpy as np
import torch
from torch import Tensor, nn

import rlrun
from rlrun.algorithms.ddpg import DDPG
from rlrun.experience.replay import Replay


class Regularised(nn.Module):
    """With dropout, batch norm, and a layer that it never uses."""

    def __init__(self, inputs, outputs, width=8):
        super().__init__()
        self.first, self.norm = nn.Linear(inputs, width, bias=False), nn.BatchNorm1d(width)
        self.drop, self.spare, self.last = nn.Dropout(0.2), nn.Linear(1, 1), nn.Linear(width, outputs)

    def forward(self, x):
        return self.last(self.drop(self.norm(self.first(x)).tanh()))


class FusedDropout(Regularised):
    """With the kernel that nn.Dropout takes on a GPU."""

    def forward(self, x):
        x = self.norm(self.first(x)).tanh()
        return self.last(torch.native_dropout(x, 0.2, True)[0] if self.training else x)


class TooWide(nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs + 1)


class ByName(nn.Module):
    def __init__(self, shapes):
        super().__init__()
        self.shapes, self.camera = shapes, nn.LazyLinear(3)

    def forward(self, obs):
        self.seen = {name: tuple(x.shape[1:]) for name, x in obs.items()}
        return torch.cat([self.camera(obs["camera"].mean((2, 3))), obs["joints"]], 1)


class Sized(nn.Linear):
    def __init__(self, shape, outputs):
        super().__init__(shape[0], outputs)


class Newest(Replay):
    def __init__(self, *args, window, **kwargs):
        super().__init__(*args, **kwargs)
        self.window, self.draws = window, 0

    def pick(self, batch_size, generator):
        self.draws += 1
        return len(self) - 1 - generator.integers(min(len(self), self.window + self.draws % 3), size=batch_size)


class Harder(rlrun.Callback):
    every = 30

    def __init__(self, rise=0.5):
        self.rise, self.level, self.totals = rise, 0.0, []

    def on_episode(self, run, episode):
        self.totals.append(episode.total)

    def on_interval(self, run):
        self.level += self.rise
        run.envs.set_attr("level", self.level)
        run.envs.call("push", np.random.normal() + random.random())
        run.log("curriculum/level", self.level)
        run.log("curriculum/episodes", len(self.totals))
        run.log("curriculum/totals", np.array(self.totals))


class Where(rlrun.Callback):
    def on_end(self, run):
        run.log("elsewhere", sum(pid != os.getpid() for pid in run.envs.call("pid")))


class Same(DDPG):
    pass


class Stateful(DDPG):
    """Keeps state of every kind outside its tensor steps."""

    head: nn.Module
    alpha: float
    weight: Tensor

    def build(self):
        super().build()
        self.head = nn.Linear(1, 1)
        self.optimizer = torch.optim.Adam(self.head.parameters(), lr=0.01)
        self.rng, self.history, self.average = np.random.default_rng(0), [], torch.zeros(())

    def learn(self, batch):
        self.optimizer.zero_grad()
        bonus = self.head(torch.from_numpy(batch.obs["vector"]))[:, 0]
        bonus.square().mean().backward()
        self.optimizer.step()
        self.history.append(self.rng.random() + np.random.rand() + random.random() + float(torch.rand(())))
        self.average = 0.9 * self.average + self.weight * self.history[len(self.history) // 2]
        return super().learn(batch._replace(reward=batch.reward + (bonus.detach() + self.average).numpy()))

"""Trains, and prints how much longer the loop took for its evaluations, checkpoints and logging.

python benchmarks/chores.py algo=ddpg env=HalfCheetah-v4 steps=100000
"""

import sys
import time
from collections import Counter

import rlrun
from rlrun.loop import Trainer

spent = Counter()


def clock(name):
    """Count the time in a method, less that in the other counted methods that it calls."""
    method = getattr(Trainer, name)

    def timed(trainer):
        start, inside = time.perf_counter(), spent.total()
        result = method(trainer)
        spent[name] += time.perf_counter() - start - (spent.total() - inside)
        return result

    setattr(Trainer, name, timed)


for name in "train", "evaluate", "collect", "save", "log":
    clock(name)
rlrun.train(overrides=sys.argv[1:])
print(dict(spent), spent.total() / spent["train"] - 1)

"""Runs one peer on one piece of work, and prints its steady-state steps per second.

python benchmarks/peers.py sbx '{"algo": "ddpg", "env": "HalfCheetah-v4", ...}'
"""

import importlib
import json
import sys
import time

import gymnasium as gym
import numpy as np

from rlrun.envs.suites import load_suite


def make(work):
    load_suite(work["env"])
    if work["env"].startswith("ALE/"):
        return gym.wrappers.AtariPreprocessing(gym.make(work["env"], frameskip=1), grayscale_newaxis=True)
    if not work["pixels"]:
        return gym.make(work["env"])
    env = gym.wrappers.AddRenderObservation(gym.make(work["env"], render_mode="rgb_array"))
    return gym.wrappers.ResizeObservation(env, (64, 64))


def baselines(library, work):
    """Stable-Baselines3, sb3-contrib and SBX share an interface. Returns a function that trains some more."""
    from stable_baselines3 import HerReplayBuffer
    from stable_baselines3.common.noise import NormalActionNoise
    from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

    algo, env = work["algo"], DummyVecEnv([lambda: make(work)] * work["n_envs"])
    options = {"policy_kwargs": {"net_arch": work["hidden"]}, "seed": work["seed"]}
    if algo != "a2c":
        options["batch_size"] = work["batch"]
    if algo in ("ddpg", "td3", "sac", "dqn"):
        options |= {"learning_starts": work["warmup"], "buffer_size": work["steps"]}
    if algo in ("ddpg", "td3"):
        options["action_noise"] = NormalActionNoise(0 * env.action_space.high, np.full(env.action_space.shape, 0.1))
    if work["rate"]:
        options |= {"train_freq": 1, "gradient_steps": round(work["rate"] * work["n_envs"])}
    if work["layer_norm"]:
        options["policy_kwargs"]["layer_norm"] = True
    if work["n_step"] > 1:
        options["n_steps"] = work["n_step"]
    policy = "MlpPolicy"
    if work["pixels"]:
        policy, env = "CnnPolicy", VecFrameStack(env, 3)
        options["policy_kwargs"]["share_features_extractor"] = True
    if work["env"].startswith("ALE/"):
        policy, env = "CnnPolicy", VecFrameStack(env, 4)
        del options["policy_kwargs"]  # the Nature network
    if work["replay"] == "her":
        options["replay_buffer_class"] = HerReplayBuffer
        policy = importlib.import_module(library).TD3.policy_aliases["MultiInputPolicy"]  # SBX's DDPG lacks the name
    model = getattr(importlib.import_module(library), algo.upper())(policy, env, **options)

    def train(steps):
        before = model.num_timesteps
        model.learn(steps, reset_num_timesteps=False)
        return model.num_timesteps - before

    return train


def tianshou(work):
    import torch
    from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy, ProbabilisticActorPolicy, Reinforce
    from tianshou.algorithm.optim import AdamOptimizerFactory
    from tianshou.data import Collector, VectorReplayBuffer
    from tianshou.env import DummyVectorEnv
    from tianshou.utils.net.common import Net
    from tianshou.utils.net.continuous import ContinuousActorProbabilistic
    from tianshou.utils.torch_utils import policy_within_training_step

    env, n = make(work), work["n_envs"]
    shape = {"state_shape": env.observation_space.shape, "hidden_sizes": work["hidden"], "activation": torch.nn.Tanh}
    if isinstance(env.action_space, gym.spaces.Discrete):
        policy = DiscreteActorPolicy(actor=Net(action_shape=env.action_space.n, **shape), action_space=env.action_space)
    else:
        policy = ProbabilisticActorPolicy(
            actor=ContinuousActorProbabilistic(preprocess_net=Net(**shape), action_shape=env.action_space.shape),
            dist_fn=lambda pair: torch.distributions.Independent(torch.distributions.Normal(*pair), 1),
            action_space=env.action_space,
        )
    algorithm = Reinforce(policy=policy, optim=AdamOptimizerFactory(lr=1e-3))
    collector = Collector(algorithm, DummyVectorEnv([lambda: make(work)] * n), VectorReplayBuffer(4096, n))
    collector.reset()

    def train(steps):
        done = 0
        while done < steps:
            with policy_within_training_step(policy):
                done += collector.collect(n_step=work["batch"] // n * n).n_collected_steps
                algorithm.update(collector.buffer, batch_size=None, repeat=1)
            collector.reset_buffer(keep_statistics=True)
        return done

    return train


if __name__ == "__main__":
    library, work = sys.argv[1], json.loads(sys.argv[2])
    train = tianshou(work) if library == "tianshou" else baselines(library, work)
    train(work["untimed"])
    start = time.perf_counter()
    print(train(work["steps"] - work["untimed"]) / (time.perf_counter() - start))

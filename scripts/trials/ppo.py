"""Train a stock PPO on iad/Dialog-v0, and compare it with the fixed strategies on held-out images.

    .venv/bin/python -m scripts.trials.ppo [--seed N] [--steps N]

Needs the extra `rl` and stable-baselines3. Every hyperparameter of PPO has its default value.
"""

from argparse import ArgumentParser

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO

from iad_cli.agents.table import DRAW_ALL, FIRST_ONLY, FIXED, STRATEGIES
from iad_cli.envs import DialogEnv
from iad_cli.simulation.comparison import paired_interval


def play(model: PPO, env: DialogEnv, pair: int) -> float:
    """Return the seconds of one pair's dialog."""
    observation, _ = env.reset(options={"pair": pair})
    seconds, done = 0.0, False
    while not done:
        action, _ = model.predict(observation, deterministic=True)
        observation, reward, done, _, _ = env.step(int(action))
        seconds -= reward
    return seconds


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=100_000)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    model = PPO("MlpPolicy", gymnasium.make("iad/Dialog-v0"), seed=arguments.seed, device="cpu")
    model.learn(arguments.steps)

    env = DialogEnv(split="test")
    task, pairs = env.task, env.pairs
    ppo = np.array([play(model, env, pair) for pair in pairs.tolist()])
    fixed = {name: task.episodes(task.play(STRATEGIES[name].part)).seconds[pairs] for name in FIXED}
    best = min(fixed, key=lambda name: fixed[name].mean())
    baselines = {FIRST_ONLY: FIRST_ONLY, f"best fixed ({best})": best, DRAW_ALL: DRAW_ALL}
    savings = np.array([fixed[name] - ppo for name in baselines.values()])
    intervals = paired_interval(savings, task.image[pairs], np.random.default_rng(0))

    print(f"{len(pairs):,} held-out pairs, after {model.num_timesteps:,} training steps")
    print(f"PPO: {ppo.mean():.3f} s a box")
    for (label, name), (saved, low, high) in zip(baselines.items(), intervals, strict=True):
        print(
            f"{label}: {fixed[name].mean():.3f} s a box;"
            f" PPO saves {saved:.3f} s (95% interval: {low:.3f} to {high:.3f})"
        )


if __name__ == "__main__":
    main()

import sys
from importlib import import_module

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from iad_cli import IadError
from iad_cli.agents.table import STRATEGIES
from iad_cli.envs import DialogEnv


@pytest.fixture(scope="module")
def train():
    return gymnasium.make("iad/Dialog-v0").unwrapped


@pytest.fixture(scope="module")
def held_out():
    return DialogEnv(split="test")


def play(env, pair, verifications):
    env.reset(options={"pair": pair})
    seconds, done, steps = 0.0, False, 0
    while not done:
        observation, reward, done, truncated, _ = env.step(int(steps >= verifications))
        assert observation in env.observation_space
        assert not truncated
        seconds, steps = seconds - reward, steps + 1
    return seconds


def test_gymnasiums_checker_has_no_warning(train, recwarn):
    check_env(train)
    assert [str(warning.message) for warning in recwarn] == []


@pytest.mark.parametrize(("name", "verifications"), [("D", 0), ("V1D", 1), ("V*D", np.inf)])
def test_a_fixed_policy_takes_the_seconds_of_the_engine(held_out, name, verifications):
    task = held_out.task
    shortest = held_out.pairs[np.argsort(task.series.lengths[held_out.pairs])[:20]]
    pairs = np.union1d(held_out.pairs[::20], shortest)
    expected = task.episodes(task.play(STRATEGIES[name].part)).seconds[pairs]
    seconds = [play(held_out, pair, verifications) for pair in pairs]
    assert seconds == (pytest.approx(expected) if name == "V*D" else expected.tolist())


def test_the_splits_share_their_scaling_and_no_image(train, held_out):
    image = train.task.image
    assert len(train.pairs) + len(held_out.pairs) == 7913
    assert not set(image[train.pairs]) & set(image[held_out.pairs])
    assert train.observation_space == held_out.observation_space


def test_the_scenario_sets_the_times_and_alpha_the_answers():
    env = DialogEnv(scenario="strong_slow", alpha=0.5, folds=10)
    assert env.task.annotator.alpha == 0.5
    assert {play(env, pair, 1) for pair in env.pairs[:200]} == {1.8, 1.8 + 25.5}


def test_an_observation_ends_with_the_one_hot_class(train):
    observation, info = train.reset(seed=0)
    assert observation[5:].tolist() == np.eye(20)[train.task.series.labels[info["pair"]]].tolist()


@pytest.mark.parametrize("action", [2, -1, 0.5, "draw", None])
def test_an_unknown_action_is_an_error(train, action):
    train.reset(seed=0)
    with pytest.raises(IadError, match=r"0 \(verify\) or 1 \(draw\)"):
        train.step(action)


def test_other_mistakes_are_errors(train, held_out):
    play(train, train.pairs[0], 0)
    with pytest.raises(IadError, match="Call reset"):
        train.step(0)
    with pytest.raises(IadError, match="one of the env's pairs"):
        train.reset(options={"pair": held_out.pairs[0]})
    with pytest.raises(IadError, match="Did you mean pair"):
        train.reset(options={"pairs": 0})
    with pytest.raises(IadError, match="train, test"):
        DialogEnv(split="val")


def test_without_gymnasium_the_import_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    monkeypatch.delitem(sys.modules, "iad_cli.envs")
    with pytest.raises(ImportError, match=r"iad-cli\[rl\]"):
        import_module("iad_cli.envs")

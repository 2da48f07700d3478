"""The Doom environment and its training, on the real engine."""

from contextlib import closing

import numpy as np
import pytest
from stable_baselines3 import PPO

from sim_bridge.doom import train
from sim_bridge.doom.env import ACTIONS, DoomEnv

LEFT, RIGHT, SHOOT = (ACTIONS.index(name) for name in ("left", "right", "shoot"))


@pytest.fixture(scope="module")
def env():
    with closing(DoomEnv()) as started:
        yield started


def play(env, seed, actions):
    frames, rewards = [env.reset(seed=seed)[0]], []
    for action in actions:
        frame, reward, terminated, truncated, _ = env.step(action)
        frames.append(frame)
        rewards.append(reward)
        if terminated or truncated:
            break
    return np.array(frames), rewards, terminated, truncated


def test_a_seed_gives_one_episode_whatever_came_before(env):
    actions = [LEFT, SHOOT, RIGHT, RIGHT, SHOOT, LEFT] * 3
    with closing(DoomEnv()) as fresh:
        expected = play(fresh, 3, actions)
    other = play(env, 4, actions)
    again = play(env, 3, actions)
    assert np.array_equal(again[0], expected[0])
    assert again[1:] == expected[1:]
    assert not np.array_equal(other[0][0], expected[0][0])
    assert (again[0].shape[1:], again[0].dtype) == ((50, 100, 1), np.uint8)


def test_an_episode_without_a_shot_times_out_after_300_tics(env):
    _, rewards, terminated, truncated = play(env, 0, [LEFT] * 100)
    assert (len(rewards), terminated, truncated) == (75, False, True)
    assert sum(rewards) == pytest.approx(-3.0)


def test_a_kill_ends_the_episode_with_a_reward_near_one(env):
    episodes = (play(env, seed, [SHOOT] * 3) for seed in range(50))
    _, rewards, _, truncated = next(episode for episode in episodes if episode[2])
    assert not truncated
    assert 0.9 < sum(rewards) <= 1.0


def test_an_unknown_action_is_refused(env):
    env.reset(seed=0)
    with pytest.raises(ValueError, match="integer index"):
        env.step(3)


def test_the_engine_leaves_nothing_in_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(DoomEnv()) as started:
        play(started, 0, [SHOOT])
    assert not list(tmp_path.iterdir())


def test_varied_episodes_follow_the_seed_and_leave_some_starts_as_they_are(env):
    varied = train._Varied(env)
    starts = [varied.reset(seed=seed)[0] for seed in range(30)]
    assert all(np.array_equal(varied.reset(seed=seed)[0], starts[seed]) for seed in range(30))
    plain = sum(np.array_equal(env.reset(seed=seed)[0], starts[seed]) for seed in range(30))
    assert 2 <= plain <= 15
    assert all(env.observation_space.contains(start) for start in starts)


def test_training_saves_a_policy_that_plays(env, tmp_path, monkeypatch):
    monkeypatch.setattr(train, "GAMES", 1)
    monkeypatch.setattr(train, "VALIDATION_EPISODES", 1)
    best = train.train_doom(tmp_path, 64, seed=0, checkpoint_every=64, dropout=0.5, plain=False)
    model = PPO.load(best)
    assert model.num_timesteps == 64
    assert env.action_space.contains(model.predict(env.reset(seed=0)[0])[0])

import io
import os
import pickle
import shutil
import tracemalloc
import zipfile

import gymnasium
import numpy as np
import onnx
import pytest
import torch
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from sb3_contrib import TQC, TRPO
from stable_baselines3 import A2C, PPO, SAC, TD3
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from rl_agent import load_policy
from rl_agent.layers import ACTIVATIONS
from sim_bridge.assets import POLICIES

VECTOR = spaces.Box(-5, 5, (6,), np.float32)
LOPSIDED = spaces.Box(np.float32([-2, 0, -0.1]), np.float32([2, 5, 0.1]))


class Noise(gymnasium.Env):
    def __init__(self, observation_space=VECTOR, action_space=LOPSIDED):
        self.observation_space, self.action_space = observation_space, action_space
        observation_space.seed(0)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}


def fresh(algorithm, env=None, policy="MlpPolicy", **options):
    if algorithm in (SAC, TD3, TQC):
        options["buffer_size"] = 10
    model = algorithm(policy, env or Noise(), seed=0, device="cpu", **options)
    with torch.no_grad():  # New networks give actions near zero, which would hide a wrong scale.
        for parameter in model.policy.parameters():
            parameter += 0.3 * torch.randn_like(parameter) / parameter[0].numel() ** 0.5
    return model


def assert_same_actions(model, policy, normalize=lambda observation: observation, space=VECTOR):
    for _ in range(20):
        observation = space.sample()
        expected = model.predict(normalize(observation), deterministic=True)[0]
        assert policy(observation).shape == expected.shape
        np.testing.assert_allclose(policy(observation), expected, atol=1e-5, rtol=0)


def saved(model, folder):
    model.save(folder / "model.zip")
    return folder / "model.zip"


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        *((algorithm, {}) for algorithm in (SAC, PPO, A2C, TD3, TQC, TRPO)),
        *((algorithm, {"use_sde": True}) for algorithm in (SAC, PPO, A2C, TQC, TRPO)),
        (PPO, {"use_sde": True, "policy_kwargs": {"squash_output": True}}),
        (PPO, {"policy_kwargs": {"net_arch": {"pi": [9, 5, 7], "vf": [3]}}}),
        (SAC, {"policy_kwargs": {"net_arch": []}}),
        *((PPO, {"policy_kwargs": {"activation_fn": getattr(torch.nn, a)}}) for a in ACTIVATIONS),
    ],
)
def test_actions_equal_those_of_stable_baselines3(algorithm, options, tmp_path):
    model = fresh(algorithm, **options)
    assert_same_actions(model, load_policy(saved(model, tmp_path)))


@pytest.mark.parametrize("actions", [spaces.Discrete(5), LOPSIDED])
@pytest.mark.parametrize("shape", [(50, 100, 1), (3, 40, 44)])
def test_convolutional_policies_and_discrete_actions(shape, actions, tmp_path):
    frames = spaces.Box(0, 255, shape, np.uint8)
    model = fresh(PPO, Noise(frames, actions), "CnnPolicy", n_steps=64)
    assert_same_actions(model, load_policy(saved(model, tmp_path)), space=frames)


@pytest.fixture
def normalized(tmp_path):
    env = VecNormalize(DummyVecEnv([Noise]), clip_obs=1.2)
    model = fresh(PPO, env, n_steps=64, n_epochs=1).learn(64)
    env.save(tmp_path / "vecnormalize.pkl")
    return model, env, saved(model, tmp_path)


def test_statistics_beside_a_policy_are_used_and_exported(normalized, tmp_path):
    model, env, path = normalized
    assert_same_actions(model, load_policy(path), env.normalize_obs)
    assert_same_actions(model, load_policy(path, "none"))
    load_policy(path).save(tmp_path / "actor.npz")
    assert_same_actions(model, load_policy(tmp_path / "actor.npz"), env.normalize_obs)


def test_statistics_in_doubt_or_absent_are_an_error(normalized, tmp_path):
    model, env, path = normalized
    shutil.copy(tmp_path / "vecnormalize.pkl", tmp_path / "other.pkl")
    with pytest.raises(ValueError, match="several VecNormalize files"):
        load_policy(path)
    assert_same_actions(model, load_policy(path, tmp_path / "other.pkl"), env.normalize_obs)
    for statistics in tmp_path.glob("*.pkl"):
        statistics.unlink()
    with pytest.raises(ValueError, match="trained with VecNormalize"):
        load_policy(path)


@pytest.mark.parametrize(
    ("file", "env_id", "least"),
    [
        ("ppo_walker/BipedalWalker-v3.zip", "BipedalWalker-v3", 250),
        ("sac_pendulum/Pendulum-v1.zip", "Pendulum-v1", -300),
    ],
)
def test_old_public_policies_load_and_play(shared_data, file, env_id, least):
    policy, env = load_policy(shared_data / "policies" / file), gymnasium.make(env_id)
    observation, total, over = env.reset(seed=1)[0], 0.0, False
    while not over:
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        total, over = total + reward, terminated or truncated
    assert total > least


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def rewritten(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    target = path.with_name(f"changed{path.suffix}")
    with zipfile.ZipFile(target, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return target


def test_no_code_in_a_file_is_run(tmp_path):
    path, proof = saved(fresh(PPO), tmp_path), tmp_path / "ran"
    weights = io.BytesIO()
    torch.save({"weight": MakesFolder(proof)}, weights)
    with pytest.raises(ValueError, match="Cannot load"):
        load_policy(rewritten(path, "policy.pth", lambda _: weights.getvalue()))
    (tmp_path / "statistics.bin").write_bytes(pickle.dumps(["VecNormalize", MakesFolder(proof)]))
    with pytest.raises(ValueError, match="Cannot load"):
        load_policy(path, tmp_path / "statistics.bin")
    assert not proof.exists()


def test_a_zip_that_unpacks_to_gigabytes_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.zip", "w") as archive:
        archive.writestr("policy.pth", b"0")
        archive.filelist[0].file_size = 3 << 30
    with pytest.raises(ValueError, match="unpacks to 3072 MiB"):
        load_policy(tmp_path / "big.zip")


def test_gigabytes_hidden_inside_the_weights_are_refused_unread(tmp_path):
    packed, expanded = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("archive/data.pkl", b"0")
        archive.filelist[0].file_size = 3 << 30
    torch.save({"action_net.weight": torch.zeros(1).expand(1 << 15, 1 << 15)}, expanded)
    path = saved(fresh(PPO), tmp_path)
    for weights in (packed, expanded):
        with pytest.raises(ValueError, match="more than 1024 MiB"):
            load_policy(rewritten(path, "policy.pth", lambda _, w=weights: w.getvalue()))


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_zip_that_understates_its_size_is_not_unpacked(method, tmp_path):
    with zipfile.ZipFile(tmp_path / "false.zip", "w", method, compresslevel=1) as archive:
        archive.writestr("data", bytes(1 << 24))
        archive.writestr("policy.pth", b"0")
        archive.filelist[0].file_size = 100
    tracemalloc.start()
    with pytest.raises(ValueError, match="Cannot load"):
        load_policy(tmp_path / "false.zip")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 22


@pytest.fixture(scope="module")
def small_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    path = saved(fresh(PPO, policy_kwargs={"net_arch": [2]}), folder)
    load_policy(path).save(folder / "model.npz")
    return folder


@settings(max_examples=150)
@given(data=st.data())
def test_a_damaged_file_loads_or_is_refused(small_files, data):
    def damage(content):
        content = bytearray(content)
        for _ in range(data.draw(st.integers(1, 3))):
            content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
        return bytes(content)

    path = small_files / data.draw(st.sampled_from(["model.zip", "model.npz"]))
    names = [name for name in zipfile.ZipFile(path).namelist() if "optimizer" not in name]
    path = rewritten(path, data.draw(st.sampled_from(names)), damage)
    if data.draw(st.booleans()):
        path.write_bytes(damage(path.read_bytes()))
    try:
        policy = load_policy(path)
    except ValueError as error:
        assert "Cannot load" in str(error)
    else:
        assert np.isfinite(policy(np.zeros(policy.observation_shape))).all()


def test_an_observation_that_is_wrong_is_refused():
    policy = load_policy(POLICIES["walker"])
    with pytest.raises(ValueError, match=r"shape \(24,\), not \(23,\)"):
        policy(np.zeros(23))
    with pytest.raises(ValueError, match="not finite"):
        policy(np.full(24, np.nan))


@pytest.mark.parametrize("batch", [["batch"], [1], []])
def test_an_onnx_policy_loads(batch, tmp_path):
    weights = np.arange(12, dtype=np.float32).reshape(6, 2)
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMul", ["obs", "weights"], ["action"])],
        "policy",
        [onnx.helper.make_tensor_value_info("obs", onnx.TensorProto.FLOAT, [*batch, 6])],
        [onnx.helper.make_tensor_value_info("action", onnx.TensorProto.FLOAT, [*batch, 2])],
        [onnx.numpy_helper.from_array(weights, "weights")],
    )
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(
        onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), tmp_path / "p.onnx"
    )
    policy, observation = load_policy(tmp_path / "p.onnx"), VECTOR.sample()
    assert (policy.observation_shape, policy.action_shape) == ((6,), (2,))
    np.testing.assert_allclose(policy(observation), observation @ weights, atol=1e-4)
    (tmp_path / "p.onnx").write_bytes(b"not a model")
    with pytest.raises(ValueError, match="not a valid ONNX model"):
        load_policy(tmp_path / "p.onnx")

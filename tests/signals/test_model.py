"""Fitting a model, using it, and storing it."""

import math
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from cs_recovery.signals import SignalModel, SignalRecovery
from cs_recovery.signals import model as model_module
from cs_recovery.storage import load_arrays, save_arrays


def test_a_model_copes_with_heavy_dropout_from_the_first_step(run, pendulum, model):
    truth, torques = pendulum(150)
    result = run(truth, 0.9, controls=torques, model=model)
    assert result.ratios(0).max() < 0.25
    assert run(truth, 0.9, controls=torques).ratios(0).min() > 0.5


def test_a_models_std_is_calibrated(run, pendulum, model):
    truth, torques = pendulum(1500)
    assert 0.9 < run(truth, 0.7, controls=torques, model=model).coverage() < 0.99


def test_recordings_may_have_holes(run, pendulum):
    episode, torques = pendulum(1500, seed=7)
    episode[np.random.default_rng(0).random(episode.shape) < 0.3] = math.nan
    episode[100:110], episode[500, 0], torques[200] = math.nan, math.inf, math.nan
    holed = SignalModel.fit([episode], [torques])
    truth, torques = pendulum(150)
    assert run(truth, 0.8, controls=torques, model=holed).ratios(0).max() < 0.35


def test_a_model_runs_without_the_command_that_it_was_fitted_with(run, pendulum, model):
    truth, _ = pendulum(600)
    assert run(truth, model=model).ratios(0).mean() < 1.05 * run(truth).ratios(0).mean()


@pytest.mark.parametrize("scale", [0.01, 0.5, 100.0])
def test_a_model_of_another_robot_does_no_harm(run, waves, model, scale):
    truth = scale * waves(800, channels=3) + [0, 0, -0.7]
    misled = run(truth, model=model)
    assert misled.ratios(0).max() < 1.0
    assert misled.ratios().mean() < 1.15 * run(truth).ratios().mean()


def test_using_a_model_does_not_change_it(run, pendulum, model):
    truth, torques = pendulum(100)
    first, second = (run(truth, controls=torques, model=model).values for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_channels_are_matched_by_name(run, pendulum, waves, model, tmp_path):
    truth, torques = pendulum(150)
    model.for_channels(["speed", "battery", "angle"]).save(tmp_path / "bound.npz")
    bound = SignalModel.load(tmp_path / "bound.npz")
    assert (bound.channels, bound.names) == (3, ("speed", "battery", "angle"))
    truth = np.column_stack([truth[:, 1], waves(150, channels=1), truth[:, 0]])
    assert run(truth, 0.8, controls=torques, model=bound).ratios(0)[[0, 2]].max() < 0.25


def test_names_that_cannot_be_matched_are_refused(model, waves):
    with pytest.raises(ValueError, match="knows none"):
        model.for_channels(["wheel"])
    with pytest.raises(ValueError, match="same name"):
        model.for_channels(["angle", "angle"])
    with pytest.raises(ValueError, match="no channel names"):
        SignalModel.fit([waves(20)]).for_channels(["angle"])


def test_a_model_must_fit_the_samples_but_only_auto_cares(model):
    with pytest.raises(ValueError, match="has 3 channels, but the samples have 4"):
        SignalRecovery(4, model=model)
    with pytest.raises(ValueError, match=r"SignalModel\.load"):
        SignalRecovery(3, model="model.npz")
    with pytest.raises(ValueError, match="control has 2 values"):
        SignalRecovery(3, model=model).update([0, 0, 0], 0.0, [1, 2])
    assert SignalRecovery(4, "hold", model=model).channels == 4


def test_long_and_wide_recordings_are_cut_down(run, waves, monkeypatch):
    monkeypatch.setattr(model_module, "_MAX_STEPS", 1000)
    endless = np.lib.stride_tricks.as_strided(
        waves(20_060, channels=1), (20_000, 50), (8, 8), writeable=False
    )
    wide = SignalModel.fit([endless])
    assert len(wide.networks) == 2
    assert run(endless[:60], 0.8, model=wide).ratios(0).mean() < 0.3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([],), "list of 2-D arrays"),
        ((np.zeros((30, 2)),), "Put a single array in a list"),
        (([np.zeros((30, 2)), np.zeros((30, 3))],), "equal width"),
        (([np.zeros((30, 0))],), "no channels"),
        (([np.zeros((30, 2))], [np.zeros((29, 1))]), "one row for each sample"),
        (([np.zeros((30, 2))], [np.zeros((30, 257))]), "at most 256"),
        (([np.full((30, 2), math.nan)],), "Record more"),
        (([np.zeros((30, 2))], None, ["a"]), "1 names for 2 channels"),
    ],
)
def test_bad_recordings_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        SignalModel.fit(*arguments)


def test_a_saved_model_gives_the_same_fills(run, pendulum, model, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded = SignalModel.load(tmp_path / "model.npz")
    truth, torques = pendulum(100)
    before, after = (run(truth, controls=torques, model=m).values for m in (model, loaded))
    np.testing.assert_array_equal(before, after)
    assert loaded.names == ("angle", "speed", "height")


def test_a_file_of_version_1_still_works(run, pendulum):
    stored = SignalModel.load(Path(__file__).with_name("pendulum_v1.npz"))
    truth, torques = pendulum(150)
    assert run(truth, 0.9, controls=torques, model=stored).ratios(0).max() < 0.3


@pytest.mark.parametrize(
    ("part", "damage"),
    [
        ("weights0", lambda a: a[:-1]),
        ("weights0", lambda a: a * math.nan),
        ("channels0", lambda a: a + 1),
        ("channels0", lambda a: a - 5),
        ("channels0", lambda a: a + 0.5),
        ("scales0", lambda a: a[:, :-1]),
        ("scales0", lambda a: a * 0),
        ("correlation0", lambda a: a[:1]),
        ("hidden", lambda _: [7]),
        ("hidden", lambda _: []),
        ("hidden", lambda h: h * 2),
        ("names", lambda n: n[:1]),
        ("channels", lambda _: None),
    ],
)
def test_a_damaged_file_is_refused(model, tmp_path, part, damage):
    path = tmp_path / "model.npz"
    model.save(path)
    header, arrays = load_arrays(path, "signal model", 1)
    holder = header if part in header else arrays
    holder[part] = damage(holder[part])
    save_arrays(path, "signal model", 1, header, arrays)
    with pytest.raises(ValueError, match="damaged"):
        SignalModel.load(path)


def test_a_part_that_is_no_array_is_refused(model, tmp_path):
    model.save(tmp_path / "whole.npz")
    with ZipFile(tmp_path / "whole.npz") as whole, ZipFile(tmp_path / "model.npz", "w") as copy:
        for name in whole.namelist():
            copy.writestr(name, whole.read(name)[name == "weights0.npy" :])
    with pytest.raises(ValueError, match="damaged"):
        SignalModel.load(tmp_path / "model.npz")


def test_a_truncated_or_newer_file_is_refused(model, tmp_path):
    path = tmp_path / "model.npz"
    model.save(path)
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(ValueError, match="truncated"):
        SignalModel.load(path)
    save_arrays(path, "signal model", 2, {}, {})
    with pytest.raises(ValueError, match="Upgrade"):
        SignalModel.load(path)

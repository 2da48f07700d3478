import numpy as np
import pytest

from cs_recovery.sparse import Network, SparseDecoder
from cs_recovery.sparse.game import Game
from cs_recovery.sparse.gradients import Batch, loss_and_gradients
from cs_recovery.sparse.presets import PRESETS
from cs_recovery.sparse.selfplay import Job, draw_signal, is_recovered, play_games
from cs_recovery.sparse.training import preset_matrix
from cs_recovery.storage import load_arrays, save_arrays


def omp(A, y, k):
    unit, support, residual = A / np.linalg.norm(A, axis=0), [], y
    x = np.zeros(A.shape[1])
    while len(support) < k and residual @ residual > 1e-5:
        support.append(np.abs(residual @ unit).argmax())
        x[support] = np.linalg.lstsq(A[:, support], y, rcond=None)[0]
        residual = y - A @ x
    return x


def rate(solve, A, each=40):
    (m, n), random = A.shape, np.random.default_rng(0)
    signals = [(draw_signal(random, n, k, True), k) for k in range(1, m) for _ in range(each)]
    return np.mean([is_recovered(solve(A @ x, k), x) for x, k in signals])


@pytest.mark.parametrize("name", PRESETS)
def test_each_shipped_decoder_was_trained_by_its_preset(name):
    network, preset = Network.load(name), PRESETS[name]
    assert network.recipe == preset.recipe
    assert np.array_equal(network.matrix, preset.shape and preset_matrix(preset.shape))


@pytest.mark.parametrize("name", ["7x15", "15x50"])
def test_the_papers_policy_beats_omp_and_tree_search_beats_the_policy(name):
    A = Network.load(name).matrix
    decoder = SparseDecoder(A, True, name)
    searched = rate(lambda y, k: decoder.play(y, k, simulations=200), A, 15)
    assert searched > rate(decoder.play, A, 15) > rate(lambda y, k: omp(A, y, k), A, 15) + 0.05


def test_the_general_policy_beats_the_greedy_rule_on_a_new_matrix():
    A = np.random.default_rng(1).standard_normal((15, 50))
    learned, greedy = (SparseDecoder(A, True, learned=one) for one in (True, False))
    assert rate(lambda y, _: learned.play(y), A) > rate(lambda y, _: greedy.play(y), A) + 0.04


def test_beyond_the_depth_limit_the_columns_are_omps():
    A = Network.load("10x100-d6").matrix
    decoder, y = SparseDecoder(A, True, "10x100-d6"), np.random.default_rng(0).normal(size=10)
    np.testing.assert_allclose(decoder.play(y, 6, depth=1), omp(A, y, 6), atol=1e-9)
    np.testing.assert_allclose(decoder.play(y, 6, 50, depth=1), omp(A, y, 6), atol=1e-9)


def test_a_game_has_the_papers_features_and_reward():
    network = Network.load("15x50")
    A, recipe = network.matrix, network.recipe
    game, y = Game(A, network), np.random.default_rng(0).normal(size=15)
    game.start(y)
    record = game.search(game.rules(4), 100)
    unit, target = A / np.linalg.norm(A, axis=0), y / np.linalg.norm(y)
    for depth in range(record.depth + 1):
        x, chosen = np.zeros(50), game.chosen(depth)
        x[chosen] = np.linalg.lstsq(unit[:, chosen], target, rcond=None)[0]
        residual = target - unit @ x
        if depth < len(record.features):
            expected = [x, unit.T @ residual / np.linalg.norm(residual)]
            np.testing.assert_allclose(record.features[depth], expected, atol=1e-5)
            assert record.visits[depth].sum() >= 100 and not record.visits[depth, chosen].any()
    reward = -recipe.alpha * record.depth - recipe.gamma * residual @ residual
    assert record.reward == pytest.approx(reward)


def test_the_stop_action_ends_a_game():
    shipped = Network.load("7x15")
    first, second = (layer.copy() for layer in shipped.layers)
    second[-1, 15] = 1000
    decoder = SparseDecoder(
        shipped.matrix, True, Network((first, second), shipped.recipe, shipped.matrix)
    )
    y = shipped.matrix[:, 3]
    assert not decoder.play(y).any()
    assert decoder.decode(y).certified


@pytest.mark.parametrize("name", ["7x15", "any-signed"])
def test_training_sees_the_network_that_the_search_runs(name):
    network, A = Network.load(name), preset_matrix((7, 15))
    game = Game(A, network)
    for seed in range(5):
        game.start(np.random.default_rng(seed).normal(size=7))
        record = game.search(game.rules(1), 1)
        losses = [
            loss_and_gradients(
                network.layers,
                Batch(record.features, label[None], np.zeros(1), np.ones((1, 16), bool)),
            )[0]
            for label in np.eye(16)
        ]
        assert np.argmin(losses) == record.visits[0].argmax()


@pytest.mark.parametrize("name", ["7x15", "any-signed"])
def test_the_gradient_matches_finite_differences(name):
    network, random = Network.load(name), np.random.default_rng(0)
    batch, _ = play_games(Job(network, 2, (0, 0)))
    layers = [random.normal(0, 0.2, layer.shape) for layer in network.layers]
    for index, gradient in enumerate(loss_and_gradients(layers, batch)[1]):
        step = 1e-7 * random.standard_normal(gradient.shape)
        ahead, behind = (
            loss_and_gradients([*layers[:index], moved, *layers[index + 1 :]], batch)[0]
            for moved in (layers[index] + step, layers[index] - step)
        )
        assert (ahead - behind) / 2 == pytest.approx(np.vdot(gradient, step), rel=1e-3)


def test_a_decoder_refuses_another_matrix_but_not_a_rounded_copy():
    A = Network.load("7x15").matrix
    assert SparseDecoder(A.astype(np.float32), True, "7x15").decode(A[:, 2]).certified
    for other in (A[:, ::-1], A[:6], A + 0.01):
        with pytest.raises(ValueError, match="trained for another matrix"):
            SparseDecoder(other, True, "7x15")


@pytest.mark.parametrize(
    "damage",
    [
        lambda header, arrays: arrays.pop("layer1"),
        lambda header, arrays: arrays.pop("matrix"),
        lambda header, arrays: arrays.update(layer0=arrays["layer0"][:-1]),
        lambda header, arrays: arrays.update(layer1=arrays["layer1"] * np.nan),
        lambda header, arrays: arrays.update(layer1=np.array(["x"])),
        lambda header, arrays: arrays.update(matrix=arrays["matrix"][0]),
        lambda header, arrays: header.pop("recipe"),
        lambda header, arrays: header.update(recipe=7),
        lambda header, arrays: header["recipe"].update(network="column"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    path = tmp_path / "decoder.npz"
    Network.load("7x15").save(path)
    header, arrays = load_arrays(path, "sparse decoder", 1)
    assert header["version"] == 1
    damage(header, arrays)
    save_arrays(path, "sparse decoder", 1, header, arrays)
    with pytest.raises(ValueError, match="damaged"):
        Network.load(path)


def test_an_unknown_name_lists_the_shipped_decoders():
    with pytest.raises(ValueError, match="15x50"):
        Network.load("15x51")


@pytest.mark.parametrize("arguments", [{"sparsity": -1}, {"depth": 1.5}, {"simulations": 10**9}])
def test_bad_settings_for_a_game_are_refused(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        SparseDecoder(preset_matrix((7, 15))).play(np.ones(7), **arguments)

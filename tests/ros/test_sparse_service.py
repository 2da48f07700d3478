import numpy as np
import pytest

DecodeSparse = pytest.importorskip("cs_msgs.srv").DecodeSparse

A = np.random.default_rng(0).standard_normal((8, 20))
X = np.zeros((2, 20))
X[0, [2, 9, 11]], X[1, 5] = (0.731, -1.29, 0.4), 2.0


def call(ros, y, matrix=None, **fields):
    if matrix is not None:
        fields = {"matrix": np.ravel(matrix).tolist(), "rows": len(matrix), **fields}
    request = DecodeSparse.Request(y=np.ravel(y).astype(float).tolist(), **fields)
    return ros.call(DecodeSparse, "decode_sparse", request)


def test_the_service_decodes_refuses_bad_requests_and_stays_up(ros):
    node = ros.start("sparse_recovery", max_values=1000, max_batch=4, max_budget=60.0)
    y = A @ X[0]
    for cause, reply in {
        "no matrix": call(ros, y),
        "do not fill 7 rows": call(ros, y, A, rows=7),
        "do not fill 0 rows": call(ros, y, A, rows=0),
        "y has 7 values": call(ros, y[:7], A),
        "y has NaN": call(ros, y * np.nan, A),
        "A has NaN": call(ros, y, A * np.nan),
        "max_values": call(ros, y, np.ones((8, 200))),
        "max_batch": call(ros, y, A, batch=5),
        "budget is nan": call(ros, y, A, budget=float("nan")),
        "noise is -1": call(ros, y, A, noise=-1.0),
    }.items():
        assert not reply.success and cause in reply.message

    reply = call(ros, X @ A.T, A, batch=2, budget=20.0)
    assert reply.success and list(reply.certified) == [True, True]
    np.testing.assert_allclose(reply.x, X.ravel(), atol=1e-9)
    assert list(reply.support) == [2, 9, 11, 25] and max(reply.residual) < 1e-9
    assert list(call(ros, A[:, 0], A[:, ::-1], budget=20.0).support) == [19]

    assert ros.set_parameter("sparse_recovery", "max_budget", 0.01).successful
    reply = call(ros, np.random.default_rng(1).standard_normal(8), A, budget=1e9, nonnegative=True)
    assert reply.success and not reply.certified[0] and "max_budget" in reply.message
    assert min(reply.x) >= 0
    assert node.stop() == 0


def test_the_matrix_can_be_loaded_at_start(ros, tmp_path):
    np.savetxt(tmp_path / "A.csv", A, delimiter=",")
    ros.start("sparse_recovery", matrix=tmp_path / "A.csv", budget=60.0, max_budget=60.0)
    np.testing.assert_allclose(call(ros, A @ X[0]).x, X[0], atol=1e-9)


def test_a_decoder_for_another_matrix_is_refused_at_start(ros, tmp_path):
    np.save(tmp_path / "A.npy", A)
    node = ros.start("sparse_recovery", matrix=tmp_path / "A.npy", network="7x15")
    assert node.wait(180) == 2 and "another matrix" in node.output

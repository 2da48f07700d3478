import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cs_recovery.cli.main import main
from cs_recovery.recordings.table import read_numbers
from cs_recovery.sparse import Network
from cs_recovery.sparse.files import read_array

A = np.random.default_rng(0).standard_normal((6, 12))
X = np.zeros((2, 12))
X[0, [1, 7]], X[1, 4] = (0.731, -1.29), 2.0


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("A.npy", A)
    np.save("y.npy", A @ X[0])


def test_decode_reads_and_writes_npy(capsys):
    assert main(["decode", "A.npy", "y.npy", "-o", "x.npy", "--budget", "60"]) == 0
    np.testing.assert_allclose(np.load("x.npy"), X[0], atol=1e-9)
    assert "1 of 1 certified" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("y", "x"), [(A @ X[0], X[:1]), (X[:1] @ A.T, X[:1]), (X @ A.T, X), (A @ X.T, X)]
)
def test_decode_takes_csv_vectors_as_rows_or_columns(capsys, y, x):
    np.savetxt("A.csv", A, "%.7g", ",")
    np.savetxt("y.csv", y, "%.7g", ";")
    assert main(["decode", "A.csv", "y.csv", "--budget", "60"]) == 0
    printed = np.loadtxt(capsys.readouterr().out.splitlines(), delimiter=",", ndmin=2)
    np.testing.assert_allclose(printed, x, atol=1e-5)


def test_decode_says_what_it_could_not_certify(capsys):
    np.save("y.npy", np.random.default_rng(1).standard_normal(6))
    assert main(["decode", "A.npy", "y.npy", "--budget", "0", "-o", "x.csv"]) == 0
    assert "Not certified: vector 1." in capsys.readouterr().err
    assert np.loadtxt("x.csv", delimiter=",").shape == (12,)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("decode y.npy A.npy", "A has shape (6,)"),
        ("decode A.npy short.npy", "must have 6 values"),
        ("decode A.npy gap.csv", "gap.csv has NaN"),
        ("decode A.npy objects.npy", "not a .npy file of numbers"),
        ("decode huge.npy y.npy", "the limit is 4,194,304"),
        ("decode A.npy huge.npy", "the limit is 16,777,216"),
        ("decode A.npy garbled.npy", "not a .npy file of numbers"),
        ("decode A.npy y.npy -o .", "Cannot write"),
        ("decode A.npz y.npy", ".npz is neither"),
        ("decode A.npy y.npy -o x.mat", ".mat is neither"),
        ("decode A.npy /dev/null", "a pipe or a device"),
        ("decode A.npy absent.npy", "absent.npy"),
        ("decode A.npy y.npy -o nowhere/x.npy", "folder that exists"),
        ("decode A.npy y.npy --network 7x15", "another matrix"),
        ("train-decoder out.npz", "--preset"),
        ("train-decoder out.npz --preset 7x15 --games 0", "games must be"),
    ],
)
def test_mistakes_are_named(capsys, arguments, cause):
    np.savez("A.npz", A)
    np.save("short.npy", np.ones(5))
    np.save("objects.npy", np.array([{}, 1]))
    with Path("huge.npy").open("wb") as file:
        header = {"shape": (10**6, 10**6), "descr": "<f8", "fortran_order": False}
        np.lib.format.write_array_header_1_0(file, header)
    Path("garbled.npy").write_bytes(Path("y.npy").read_bytes().replace(b"}", b"("))
    np.savetxt("gap.csv", [1, 2, np.nan, 4, 5, 6])
    assert main(arguments.split()) == 2
    assert cause in capsys.readouterr().err


def test_a_large_csv_file_is_refused_before_it_is_parsed():
    Path("long.csv").write_text("1,5;2,5\n" * 60)
    with pytest.raises(ValueError, match="the limit is 100 values"):
        read_array("long.csv", pytest.fail, limit=100)
    assert read_array("long.csv", read_numbers, limit=120).shape == (60, 2)


@pytest.mark.parametrize("preset", [[], ["--preset", "7x15", "--simulations", "20"]])
def test_a_decoder_trained_for_a_matrix_decodes_it(capsys, tmp_path, preset):
    short = ["--iterations", "2", "--games", "30", "--workers", "1", *preset]
    assert main(["train-decoder", "mine.npz", "--matrix", "A.npy", *short]) == 0
    assert "2/2" in capsys.readouterr().err and not list(tmp_path.glob("*.checkpoint"))
    assert np.array_equal(Network.load("mine.npz").matrix, A)
    assert main(["decode", "A.npy", "y.npy", "--network", "mine.npz", "--budget", "60"]) == 0
    assert "1 of 1 certified" in capsys.readouterr().err


def test_a_mistake_in_the_files_is_named_before_numba_loads():
    program = (
        "import sys; from cs_recovery.cli.main import main;"
        "sys.exit(main(['decode', 'y.npy', 'A.npy']) + ('numba' in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 2


def test_neither_command_needs_torch():
    program = (
        "import sys, cs_recovery.sparse.training, cs_recovery.sparse.decoder;"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0

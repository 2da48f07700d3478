import itertools

import numpy as np
import pytest

from cs_recovery.faults import PATTERNS, Faults, FaultSettings


def losses(steps=3000, shape=(8, 8), **settings):
    faults = Faults(FaultSettings(**settings))
    return np.array([faults.lost_values(shape) | faults.loses_message() for _ in range(steps)])


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("dropout", [0, 0.3, 1])
def test_each_pattern_loses_its_share(pattern, dropout):
    assert losses(pattern=pattern, dropout=dropout).mean() == pytest.approx(dropout, abs=0.06)


@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_seed_decides(pattern):
    first, again, other = (losses(100, pattern=pattern, seed=seed) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_bursts_and_blocks_have_their_size():
    runs = [list(run) for _, run in itertools.groupby(losses(pattern="bursts")[:, 0, 0])]
    assert min(len(run) for run in runs[:-1] if run[0]) == 5
    lost = losses(20, (10, 10), pattern="blocks", block=4)
    assert (lost[:, :4, 4:8] == lost[:, :1, 4:5]).all()

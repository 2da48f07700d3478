"""Finds the columns that say whose row it is, where sensors or joints take turns in one table.

Such a column changes from row to row, and the signals are much smoother once it splits them.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from itertools import combinations, islice, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cs_recovery.recordings.recording import jumps_back
from cs_recovery.signals.history import Floats
from cs_recovery.signals.ranges import HUGE

Labels = NDArray[np.intp]

_SMOOTHER = 0.4
# With a smaller share of changes, it may as well mark events in one source.
_SURE_TURNS = 0.25
_LEAST_ROWS, _MOST_COLUMNS = 2, 12
_ID = re.compile(r"(\b|_)(id|idx|index)\b|sensor|joint|channel|device|motor|axis|node|robot", re.I)


def find_source_columns(
    path: Path, times: Floats, window: int, cells: dict[str, list[str]], signals: dict[str, Floats]
) -> tuple[str, ...]:
    """From the first rows: their seconds, the other columns' cells, and those that are numbers."""
    runs = np.append(0, np.cumsum(jumps_back(np.diff(times), window)))
    order = np.lexsort((times, runs))
    signals = {name: values[order] for name, values in signals.items()}
    labels = {
        (name,): np.unique(column, return_inverse=True)[1][order]
        for name, column in sorted(cells.items(), key=lambda item: item[0] in signals)
        if _may_be_labels(name, column, signals.get(name))
    }
    found, sources = _best_split(labels, signals, runs)
    if found and _turns(sources).mean() < _SURE_TURNS:
        options = " ".join(f"--source-column {name!r}" for name in found)
        raise ValueError(
            f"{path}: its rows may be of several sensors that take turns. If so, add {options}. "
            "If all are of one, add --source-column ''."
        )
    stamps = _split(sources, np.unique(times[order], return_inverse=True)[1])
    ranks = np.tril(stamps[:, None] == stamps, -1).sum(axis=1)
    if np.median(_smoothing(signals.values(), sources, _split(sources, ranks))) < _SMOOTHER:
        raise ValueError(
            f"{path}: rows with the same time seem to be of different sensors. Give the column "
            "that names them with --source-column. If all are of one, add --source-column ''."
        )
    return found


def _best_split(
    labels: dict[tuple[str], Labels], signals: dict[str, Floats], runs: Labels
) -> tuple[tuple[str, ...], Labels]:
    """One column, or two such as a joint and a quantity; and the source of each row."""
    splits: dict[tuple[str, ...], Labels] = {
        names: _split(runs, own) for names, own in islice(labels.items(), _MOST_COLUMNS)
    }
    splits |= {a + b: _split(splits[a], splits[b]) for a, b in combinations(splits, 2)}
    ratios: dict[tuple[str, ...], float] = {(): 1.0}
    best: tuple[str, ...] = ()
    for names, sources in splits.items():
        others = (values for name, values in signals.items() if name not in names)
        own = _smoothing(others, runs, sources)
        # One counter that goes round is smooth when split by another, so ask most signals.
        is_named = all(name not in signals or _ID.search(name) for name in names)
        ratios[names] = float(own.min() if is_named else np.median(own))
        rivals = [best, *((name,) for name in names if len(names) > 1)]
        if ratios[names] < _SMOOTHER * min(map(ratios.__getitem__, rivals)) and _visits(sources):
            best = names
    return best, splits.get(best, runs)


def _may_be_labels(name: str, cells: list[str], numbers: Floats | None) -> bool:
    if not 1 < len(set(cells)) <= len(cells) / _LEAST_ROWS or cells.count("") > len(cells) / 10:
        return False
    if numbers is None:
        return True
    is_whole = not np.any(numbers[np.isfinite(numbers)] % 1)
    return is_whole and (bool(_ID.search(name)) or _goes_round(cells))


def _goes_round(cells: list[str]) -> bool:
    """Whether each label nearly always has the same other one after it."""
    counts = Counter(pair for pair in pairwise(cells) if pair[0] != pair[1])
    likeliest = {label: count for (label, _), count in reversed(counts.most_common())}
    return sum(likeliest.values()) >= 0.75 * (len(cells) - 1)


def _split(sources: Labels, labels: Labels) -> Labels:
    return np.unique(sources * len(labels) + labels, return_inverse=True)[1]


def _turns(sources: Labels) -> NDArray[np.bool_]:
    return np.diff(sources, prepend=sources[0]) != 0


def _visits(sources: Labels) -> bool:
    """Whether some source keeps coming back for a row or two. A mode would stay."""
    arrivals = np.bincount(sources, _turns(sources))
    return bool(np.any((arrivals >= _LEAST_ROWS) & (2 * arrivals >= np.bincount(sources))))


def _roughness(values: Floats, sources: Labels) -> float:
    """The mean step between the readings of a source; NaN if there are too few."""
    order = np.argsort(sources, kind="stable")
    order = order[np.abs(values[order]) < HUGE]
    steps = np.abs(np.diff(values[order]))[np.diff(sources[order]) == 0]
    return float(steps.mean()) if len(steps) >= _LEAST_ROWS else np.nan


def _smoothing(signals: Iterable[Floats], sources: Labels, split: Labels) -> Floats:
    """For each signal that changes, its roughness after a split over that before."""
    pairs = ((_roughness(values, split), _roughness(values, sources)) for values in signals)
    return np.array([new / old for new, old in pairs if old > 0 and new >= 0] or [1.0])

"""The time of each row of a table: from its column of times, or else by counting the rows."""

from __future__ import annotations

import math
import re
from datetime import datetime, timedelta, timezone

import numpy as np

from cs_recovery.messages.cadence import find_period
from cs_recovery.messages.paths import NANOSECONDS
from cs_recovery.recordings.table import Row, Table
from cs_recovery.settings import refuse_unknown

_UNITS = {
    "ns": 1,
    **dict.fromkeys(("us", "\N{MICRO SIGN}s", "usec"), 10**3),
    **dict.fromkeys(("ms", "msec", "millis"), 10**6),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), NANOSECONDS),
    "min": 60 * NANOSECONDS,
    **dict.fromkeys(("h", "hours"), 3600 * NANOSECONDS),
    **dict.fromkeys(("d", "days"), 86400 * NANOSECONDS),
}
_TIME_OF_DAY = re.compile(r"\d\d:\d\d:")
_NAME = re.compile(
    r"\W*(?:.*header\.)?(?:t|_*time|(?:time.?)?stamp|date.?time|secs?|seconds|elapsed|zeit)"
    rf"(?:[\W_]*({'|'.join(_UNITS)}))?\W*"
)
# A stamp of 0 means "none", so the first row is given this one.
_START = 10**18


class RowClock:
    def __init__(
        self, table: Table, sample: list[tuple[int, Row]], name: str, period: float
    ) -> None:
        self._table, names = table, table.names
        refuse_unknown(filter(None, [name]), names, f"column in {table.path}:")
        matches = [_NAME.fullmatch(own.lower()) for own in names]
        likely = (i for i, match in enumerate(matches) if match)
        self.column = names.index(name) if name else next(likely, None)
        self._origin, self._unit = 0.0, round((period or 1.0) * NANOSECONDS)
        self._date: datetime | None = None
        self.unit_name = "dates or times of day"
        if self.column is not None:
            self._find_origin(self.column, matches[self.column], sample)
        times = [self.read(line, row, count) for count, (line, row) in enumerate(sample)]
        intervals = np.diff([time for time in times if time is not None])
        #: For a row whose time is blank: the usual step, and the time of a row before the first.
        self.step = (
            round(find_period(intervals[intervals > 0])[0]) if any(intervals > 0) else self._unit
        )
        untimed = next((i for i, time in enumerate(times) if time is not None), 0)
        self.before_first = _START - (untimed + 1) * self.step

    def _find_origin(
        self, column: int, match: re.Match[str] | None, sample: list[tuple[int, Row]]
    ) -> None:
        table = self._table
        cells = [(line, row) for line, row in sample if "".join(row[column : column + 1]).strip()]
        if column not in table.numeric and cells:
            self._example = cells[0][1][column].strip()
            self._date = self._parse_date(cells[0][0], self._example)
            self._unit = NANOSECONDS
            return
        times = (self._number(line, row, column) for line, row in cells)
        self._origin = next(filter(math.isfinite, times), 0.0)
        # Only a count since 1970 in a smaller unit gets this large.
        sizes = (("ns", 1e17), ("us", 1e14), ("ms", 1e11), ("s", -math.inf))
        by_size = next(unit for unit, least in sizes if self._origin >= least)
        self.unit_name = (match and match[1]) or by_size
        self._unit = _UNITS[self.unit_name]

    def _number(self, line: int, row: Row, column: int) -> float:
        cell = "".join(row[column : column + 1])
        if cell.isdecimal() and len(cell) < 20:  # A double would round nanoseconds since 1970.
            return int(cell)
        return self._table.numbers(line, row, [column])[0]

    def _parse_date(self, line: int, cell: str) -> datetime:
        try:
            day = "2000-01-01 " if _TIME_OF_DAY.match(cell) else ""
            date = datetime.fromisoformat(day + cell.replace("Z", "+00:00"))
        except ValueError:
            raise ValueError(
                f"{self._table.path}, row {line}: the time {cell!r} is neither a number nor like "
                "2024-01-31 12:00:00.250. Convert the column, or rename it to space rows evenly."
            ) from None
        return date if date.tzinfo else date.replace(tzinfo=timezone.utc)

    def read(self, line: int, row: Row, count: int) -> int | None:
        """The nanoseconds of the data row that has `count` before it. None if it has no time."""
        if self.column is None:
            return _START + count * self._unit
        if self._date is None:
            since = self._number(line, row, self.column) - self._origin
        elif cell := "".join(row[self.column : self.column + 1]).strip():
            since = (self._parse_date(line, cell) - self._date).total_seconds()
        else:
            return None
        if math.isnan(since):
            return None
        if not abs(since * self._unit) < _START:
            raise ValueError(
                f"{self._table.path}, row {line}: its time is not within 30 years of the first. "
                "Correct it, or put the unit in the column's name, as in time_ns."
            )
        return _START + round(since * self._unit)

    def time_of(self, nanoseconds: int) -> int | float:
        """In the column's own unit; seconds since the first date; or else the row's index."""
        if self.column is None:
            return round((nanoseconds - _START) / self._unit)
        since = nanoseconds - _START
        return round(self._origin + (since if self._unit == 1 else since / self._unit), 9)

    def write(self, nanoseconds: int) -> str:
        time = self.time_of(nanoseconds)
        if self._date is None:
            return self._table.format(time)
        zone = re.search(r":\d\d(?:\.\d+)?(Z|[+-][\d:]+)$", self._example)
        date = (self._date + timedelta(seconds=time)).replace(tzinfo=None)
        shown = date.time() if _TIME_OF_DAY.match(self._example) else date
        text = str(shown).replace(" ", "T" if "T" in self._example else " ")
        return text + (zone[1] if zone else "")

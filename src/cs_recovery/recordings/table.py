"""Reads CSV as people save it: any separator, decimal commas, titles, blanks and text columns."""

from __future__ import annotations

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from cs_recovery.storage import StrPath

MAX_CELLS = 50_000_000  # For `read_numbers`, which holds the whole table.
MAX_LINE = 1 << 21  # In characters: a full-precision row of the widest matrix fits.
_SAMPLE_LINES = 500
_DELIMITERS = "\t;|, "
_BLANKS = {"", "-", "nan", "-nan", "na", "n/a", "null", "none"}
_SPREADSHEET_ERROR = re.compile(r"#(n/a|[a-z/0]+[!?])")
_THOUSANDS = re.compile(r"(?<=\d)[ '\xa0\u202f\u2009](?=\d{3}(\D|$))")
_NUMBER = re.compile(
    r"[+-]?((\d+|\d{1,3}([.,]\d{3})+)([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|[+-]?inf(inity)?"
)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([.,]\d*)?") for mark in ".,"}

Row = list[str]


def _plain(cell: str) -> str:
    return _THOUSANDS.sub("", cell.strip()).replace("\N{MINUS SIGN}", "-")


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(_plain(cell).lower()))


def _is_blank(cell: str) -> bool:
    text = cell.strip().lower()
    return text in _BLANKS or bool(_SPREADSHEET_ERROR.fullmatch(text))


def _is_text(cell: str) -> bool:
    return not (_is_number(cell) or _is_blank(cell))


def _is_remarks(cells: Iterable[str]) -> bool:
    """Whether a column has more text than numbers, however many blanks."""
    return sum(-1 if _is_number(cell) else not _is_blank(cell) for cell in cells) > 0


def _is_data(row: Row) -> bool:
    return any(map(str.strip, row)) and (not row[0].lstrip().startswith("#") or _is_blank(row[0]))


def _split(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _choose_delimiter(lines: list[str]) -> str:
    """The first one that splits most lines alike. A comma comes late: it may be a decimal mark."""
    for delimiter in _DELIMITERS:
        rows = [row for row in _split(lines, delimiter) if _is_data(row)]
        split = [row for row in rows if len(row) > 1 and any(map(_is_number, row))]
        whole = [row for row in rows if len(row) == 1 and _is_number(row[0])]
        if split and not whole and (3 * len(split) >= len(rows) or split[-1] is rows[-1]):
            return delimiter
    return ";"  # One column.


class Table:
    """The layout of a CSV file, found from its first lines, and its rows as a stream.

    Bytes that are not UTF-8 are carried as surrogates, so that a copy written with
    `errors="surrogateescape"` keeps them.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        with self._open() as file:
            lines, size = [], 0
            for line in islice(self._lines(file), _SAMPLE_LINES):
                lines.append(line)
                if (size := size + len(line)) > 2 * MAX_LINE:
                    break
        self.newline = next(iter(re.findall("\r\n|\r|\n", "".join(lines[:1]))), "\n")
        try:
            self._find_layout(lines, _choose_delimiter(lines))
            if self._may_be_one_column(lines):
                self._find_layout(lines, ";")
        except csv.Error as error:
            raise ValueError(f"{path} is not a CSV file: {error}.") from error
        self._leave_out_late_text()

    def _open(self) -> TextIO:
        return self.path.open(encoding="utf-8-sig", errors="surrogateescape", newline="")

    def _lines(self, file: TextIO) -> Iterator[str]:
        while line := file.readline(MAX_LINE + 1):
            if "\0" in line:
                raise ValueError(
                    f"{self.path} is not UTF-8 text, or is damaged. Save a table as CSV UTF-8; "
                    "a bag's name must end in .mcap, .db3 or .bag."
                )
            if len(line) > MAX_LINE:
                raise ValueError(f"{self.path} has a line of over {MAX_LINE:,} characters.")
            yield line

    def _find_layout(self, lines: list[str], delimiter: str) -> None:
        self.delimiter = delimiter
        rows = list(_split(lines, delimiter))
        with_numbers = [row for row in rows if _is_data(row) and any(map(_is_number, row))]
        if not with_numbers:
            raise ValueError(f"{self.path} has no numbers in its first {_SAMPLE_LINES} lines.")
        self.width = Counter(map(len, reversed(with_numbers))).most_common(1)[0][0]
        body = [row for row in with_numbers if len(row) == self.width]
        #: The indices of the columns that hold numbers, or nothing.
        self.numeric = [i for i in range(self.width) if not _is_remarks(row[i] for row in body)]
        #: How many rows lie above the data: titles, the header and units.
        self.skipped = self._find_start(rows)
        self.header = self._choose_header(rows[: self.skipped])
        first = rows[self.skipped][0] if self.skipped < len(rows) else ""
        if not self.header and 0 in self.numeric and first[:1].isalpha() and _is_text(first):
            self.header = [cell.strip() for cell in rows[self.skipped]]  # As in t,1,2,3.
            self.skipped += 1
        named = (i for i in self.numeric if any(self.header[i : i + 1]))
        self._unseen = {i for i in named if all(_is_blank(row[i]) for row in body)}
        cells = (row[i] for row in body for i in self.numeric)
        self.decimal = self._choose_decimal([_plain(cell) for cell in cells if _is_number(cell)])

    def _leave_out_late_text(self) -> None:
        """A column that starts blank holds what its first entry does, however late that comes."""
        rows = self.data_rows()
        while self._unseen and (row := next(rows, (0, []))[1]):
            seen = {i for i in self._unseen if i < len(row) and not _is_blank(row[i])}
            for i in seen:
                self._unseen.remove(i)
                if _is_text(row[i]):
                    self.numeric.remove(i)

    def _find_start(self, rows: list[Row]) -> int:
        """The first row of numbers, or of the blanks that lead up to it."""
        start, named = None, False
        for index, row in enumerate(rows):
            if not _is_data(row) or len(row) != self.width:
                continue
            cells = [row[i] for i in self.numeric]
            text, numbers = sum(map(_is_text, cells)), sum(map(_is_number, cells))
            # The header that pandas writes for a bare array, and units where nothing has one.
            bare = self.width > 1 and row == ["", *map(str, range(self.width - 1))]
            dashes = len(cells) > 1 and set(cells) == {"-"}
            # Below a header, a row that is half text is data with a fault, which must be named.
            if bare or dashes or (text and text >= numbers + named):
                start, named = None, named or text == len(cells)
                continue
            start = index if start is None else start
            if numbers:
                break
        return len(rows) if start is None else start

    def _choose_header(self, above: list[Row]) -> Row:
        """The fullest row: a title has one cell, and of names and units the names come first."""
        rows = [[cell.strip() for cell in row] for row in above if abs(len(row) - self.width) <= 1]
        header = max(
            rows if self.width > 1 else rows[::-1], key=lambda row: sum(map(bool, row)), default=[]
        )
        if sum(map(bool, header)) < min(2, self.width):
            return []
        return [header[0].lstrip("# "), *header[1:], ""][: self.width]

    def _may_be_one_column(self, lines: list[str]) -> bool:
        """Whether lines like 0,25 are single numbers with decimal commas."""
        data = [line.strip() for line in lines[self.skipped :] if line.strip(" ,\r\n")]
        pair = re.compile(r"-?\d+,\d+([eE][+-]?\d+)?")
        if self.delimiter != "," or self.header or not all(map(pair.fullmatch, data)):
            return False
        if self.width == 2 and not any(re.search(r",0\d|^-0,|,\d{6}", line) for line in data):
            raise ValueError(
                f"{self.path}: {data[0]!r} could be two numbers, or one with a decimal comma. "
                "Add a header that names both columns, or use a decimal point."
            )
        return True

    def _choose_decimal(self, numbers: list[str]) -> str:
        certain = set()
        for cell in numbers:
            marks = re.findall("[.,]", cell)
            if len(set(marks)) == 2 or (len(marks) == 1 and not _GROUPED[marks[0]].fullmatch(cell)):
                certain.add(marks[-1])
        if len(certain) == 2:
            raise ValueError(f"{self.path} mixes decimal points and decimal commas. Use one kind.")
        doubtful = [cell for cell in numbers if "," in cell]
        if certain or not doubtful:
            return certain.pop() if certain else "."
        if self.delimiter == ";" and not any("." in cell for cell in numbers):
            return ","
        raise ValueError(
            f"{self.path}: the comma in {doubtful[0]!r} could mark decimals or thousands. Save the "
            "numbers with a decimal point and no thousands separator."
        )

    @property
    def names(self) -> list[str]:
        """A name of its own for each column. One that has none is known by its number."""
        names = self.header or [""] * self.width
        counts = Counter(names)
        return [
            name if name and counts[name] == 1 else f"{name or 'column'} {i}"
            for i, name in enumerate(names, 1)
        ]

    def records(self) -> Iterator[tuple[int, Row, bool, str]]:
        """Every row of the file: its number, its cells, whether it holds data, and its text."""
        lines: list[str] = []

        def remembered(file: TextIO) -> Iterator[str]:
            for line in self._lines(file):
                lines.append(line)
                yield line

        with self._open() as file:
            try:
                for number, row in enumerate(_split(remembered(file), self.delimiter), 1):
                    if len(lines) > 1 and any(
                        "\n" in cell and cell.count('"') % 2 for cell in self._raw("".join(lines))
                    ):
                        raise ValueError(f"{self.path}, row {number}: a quote is never closed.")
                    is_data = number > self.skipped and _is_data(row)
                    if is_data and len(row) == 1 < self.width:  # Text alone is a remark.
                        is_data = _is_number(row[0])
                    is_data = is_data and [cell.strip() for cell in row] != self.header
                    yield number, row, is_data, "".join(lines)
                    lines.clear()
            except csv.Error as error:
                raise ValueError(f"{self.path} is not a CSV file: {error}.") from error

    def data_rows(self) -> Iterator[tuple[int, Row]]:
        return ((number, row) for number, row, is_data, _ in self.records() if is_data)

    def _raw(self, text: str) -> Row:
        """The cells of a row as they are written, with their quotes and the spaces before them."""
        mark, indent = re.escape(self.delimiter), r"\s*" if self.delimiter == " " else " *"
        cell = rf'{indent}(?:"[^"]*(?:""[^"]*)*"?)?[^{mark}]*'
        return re.findall(f"{mark}({cell})", self.delimiter + text)

    def edit(self, text: str, changes: dict[int, str]) -> str:
        """A row's text, less its line ending, with these cells changed and all else kept."""
        cells = self._raw(text.rstrip("\r\n"))
        cells += [""] * (max(changes, default=0) + 1 - len(cells))
        for i, cell in changes.items():
            indent = cells[i][: len(cells[i]) - len(cells[i].lstrip(" "))]
            if self.delimiter == " ":
                cell = cell or "nan"
            if re.search(f'[{self.delimiter}"\r\n]', cell):
                cell = '"{}"'.format(cell.replace('"', '""'))
            cells[i] = indent + cell
        return self.delimiter.join(cells)

    def format(self, number: float) -> str:
        """The cell for a number, with this file's decimal mark."""
        is_count = number % 1 == 0 and abs(number) < 2**64
        return str(int(number)) if is_count else repr(number).replace(".", self.decimal)

    def numbers(self, line: int, row: Row, columns: Iterable[int]) -> list[float]:
        """The values of one data row in `columns`. A blank cell, or NaN in any spelling, is NaN."""
        if any(map(str.strip, row[self.width :])):
            raise ValueError(
                f"{self.path}, row {line}: {len(row)} cells where the others have {self.width}."
            )
        return [self._number(line, row[i]) if i < len(row) else math.nan for i in columns]

    def _number(self, line: int, cell: str) -> float:
        grouping = "," if self.decimal == "." else "."
        plain = cell if cell.isascii() and "'" not in cell and " " not in cell else _plain(cell)
        try:
            if grouping in plain:
                plain = plain.replace(grouping, "") if _GROUPED[grouping].fullmatch(plain) else "?"
            return float(plain.replace(",", "."))
        except ValueError:
            if _is_blank(cell):
                return math.nan
            raise ValueError(
                f"{self.path}, row {line}: {cell!r} is not a number with the decimal mark "
                f"{self.decimal!r}. Correct it, or leave the cell blank."
            ) from None


def _refuse_lost_numbers(table: Table) -> None:
    """Text is left out, so a number that only looks like text would vanish without a word."""
    _, first = next(table.data_rows(), (0, []))
    left_out = [cell for i, cell in enumerate(first) if i not in table.numeric]
    for cell in left_out:
        if _is_number(re.sub(r"^\w*[\[({]+|[\])}]+$", "", cell.strip())):
            raise ValueError(f"{table.path}: {cell!r} is not a plain number. Remove the brackets.")
    if any(_is_number(cell) and not cell.isdigit() for cell in table.header):
        raise ValueError(
            f"{table.path}: the row that starts with {table.header[0]!r} could be a header, or "
            "data with a fault. Correct it, or remove it."
        )


def read_numbers(path: StrPath) -> NDArray[np.float64]:
    """The numbers of a CSV file as rows and columns, without text, index and empty margins."""
    table = Table(path)
    _refuse_lost_numbers(table)
    limit = MAX_CELLS // table.width
    data = table.data_rows()
    rows = (table.numbers(line, row, table.numeric) for line, row in islice(data, limit + 1))
    if not table.numeric:
        raise ValueError(f"{path} has no column of numbers.")
    values: Any = np.fromiter(rows, np.dtype((np.float64, (len(table.numeric),))))
    if len(values) > limit:
        raise ValueError(f"{path} has more than {MAX_CELLS:,} cells, which is the limit.")
    used = ~np.isnan(values).all(axis=0)
    # An empty column between others stays, as NaN: without it, every later index would shift.
    keep = np.logical_or.accumulate(used) & np.logical_or.accumulate(used[::-1])[::-1]
    if table.header and not table.header[0] and table.numeric[0] == 0:
        keep[0] &= not np.all(np.diff(values[:, 0]) == 1)  # The row index of pandas and R.
    return values[:, keep]

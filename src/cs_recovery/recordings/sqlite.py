"""The SQLite files of rosbag2, in any version of their schema."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from cs_recovery.recordings.container import Container, Damaged
from cs_recovery.recordings.recording import Channel, Entry, Progress

MAGIC = b"SQLite format 3\0"
_ROWS_AT_ONCE = 16


def scratch_database(path: Path) -> sqlite3.Connection:
    """A new database that is thrown away unless it is finished, and so needs no journal."""
    database = sqlite3.connect(path)
    database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
    return database


@contextmanager
def _broken_rules_as_damage() -> Iterator[None]:
    """SQLite checks a schema's constraints only on writing, so the copy is where they show."""
    try:
        yield
    except sqlite3.IntegrityError as error:
        raise Damaged(str(error)) from error


class SqliteBag(Container):
    CURE = "Copy it again, or save what is left with the `.recover` command of sqlite3."

    @contextmanager
    def _source(self) -> Iterator[sqlite3.Connection]:
        # Without `immutable`, even a reader may put files beside the database.
        address = f"{self.path.resolve().as_uri()}?immutable=1"
        with self.reading():
            try:
                with closing(sqlite3.connect(address, uri=True)) as database:
                    yield database
            except sqlite3.DatabaseError as error:
                raise Damaged(str(error).partition(" with text")[0]) from error

    def read_channels(self) -> None:
        log = self.path.with_name(f"{self.path.name}-wal")
        if log.exists() and log.stat().st_size:
            raise ValueError(
                f"{self.shown} is still being recorded, or was not closed: part of it is in "
                f"{log.name}. Stop the recorder, or run `PRAGMA wal_checkpoint` on it in sqlite3."
            )
        with self._source() as source:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            if source.execute(query).fetchone()[0] > self.path.stat().st_size:
                raise Damaged("its last page is cut short")
            self._schema = source.execute(
                "SELECT type, name, sql FROM sqlite_master WHERE type IN ('table', 'index') "
                "AND name NOT LIKE 'sqlite_%' ORDER BY type DESC"
            ).fetchall()
            tables = [name for kind, name, _ in self._schema if kind == "table"]
            if not {"topics", "messages"} <= set(tables):
                raise ValueError(f"{self.shown} is a database, but not a bag: it has no topics.")
            self._tables = {
                name: source.execute(f"SELECT * FROM {_quoted(name)}").fetchall()
                for name in tables
                if name != "messages"
            }
            definitions = {}
            if "message_definitions" in tables:
                query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
                definitions = dict(source.execute(query))
            query = "SELECT id, name, type, serialization_format FROM topics"
            for number, topic, kind, encoding in source.execute(query):
                definition = definitions.get(kind, "")
                if not all(isinstance(text, str) for text in (topic, kind, encoding, definition)):
                    raise Damaged("a topic lacks its name, type or definition")
                self.channels[number] = Channel(number, topic, kind, encoding, definition)

    def entries(self, progress: Progress) -> Iterator[Entry]:
        with self._source() as source:
            cursor = source.execute("SELECT topic_id, timestamp, data FROM messages ORDER BY id")
            while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                if any(type(row[1]) is not int or type(row[2]) is not bytes for row in rows):
                    raise Damaged("a message lacks its time or its data")
                progress(sum([len(row[2]) for row in rows]))
                for number, logged, data in rows:
                    yield self.channels[number], logged, data, None

    def write(self, target: Path, entries: Iterable[Entry], recount: Callable[[str], str]) -> None:
        with self.reading(), _broken_rules_as_damage(), closing(scratch_database(target)) as copy:
            for _, _, statement in self._schema:
                copy.execute(statement)
            copy.executemany(
                "INSERT INTO messages (topic_id, timestamp, data) VALUES (?, ?, ?)",
                ((channel.number, logged, data) for channel, logged, data, _ in entries),
            )
            for name, rows in self._tables.items():
                for row in rows:
                    slots = ", ".join("?" * len(row))
                    copy.execute(f"INSERT INTO {_quoted(name)} VALUES ({slots})", row)
            if "metadata" in self._tables:
                copy.create_function("recount", 1, recount)
                copy.execute("UPDATE metadata SET metadata = recount(metadata)")
            copy.commit()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'

"""The copy keeps everything that no fill concerns, in every container."""

import shutil
import sqlite3
import struct
import tracemalloc
import zlib
from contextlib import closing

import lz4.frame
import numpy as np
import pytest
import yaml
from rosbags.highlevel import AnyReader
from rosbags.typesys import get_types_from_msg

from cs_recovery.recordings.container import zstd
from cs_recovery.recordings.mcap import MAGIC

every_format = pytest.mark.parametrize("bags", ["mcap", "sqlite", "ros1"], indirect=True)
only_sqlite = pytest.mark.parametrize("bags", ["sqlite"], indirect=True)


def connections(path):
    with AnyReader([path]) as bag:
        return {c.topic: (c.msgtype, c.msgdef, c.digest, c.ext) for c in bag.connections}


def counts(path):
    with AnyReader([path]) as bag:
        return {name: topic.msgcount for name, topic in bag.topics.items()}


@pytest.mark.parametrize(
    ("bags", "compression"),
    [
        *(("mcap", mode) for mode in (None, "STORAGE", "FILE", "MESSAGE")),
        *(("sqlite", mode) for mode in (None, "FILE", "MESSAGE")),
        *(("ros1", mode) for mode in (None, "BZ2", "LZ4")),
    ],
    indirect=["bags"],
)
def test_only_the_damaged_messages_change(bags, compression, cli, contents):
    source, target = bags.write(bags.waves(), compression=compression), bags.path("out")
    before = contents(source)
    cli("repair", source, target)
    assert contents(source) == before
    assert connections(target) == connections(source)
    assert counts(target) == {"/joints": 200, "/chat": 20}
    old, new = bags.raw(source), bags.raw(target)
    assert len(set(old) - set(new)) == 2
    assert [entry for entry in new if entry in old] == [entry for entry in old if entry in new]
    assert set(np.diff([logged for topic, logged, _ in new if topic == "/joints"])) == {10**7}
    positions = [message.position[0] for message in bags.read(target, "/joints")]
    np.testing.assert_allclose(positions, bags.wave(range(200)), atol=1e-3)


@every_format
def test_a_bag_of_many_chunks_is_copied_whole(bags, cli):
    texts = (("/chat", k, bags.new("std_msgs/String", str(k) * 100_000)) for k in range(30))
    source = bags.write(texts)
    assert "not built in" in cli("repair", source, bags.path("out"))
    assert bags.raw(bags.path("out")) == bags.raw(source)


@pytest.mark.parametrize("bags", ["mcap", "sqlite"], indirect=True)
def test_metadata_changes_in_its_counts_alone(bags, cli):
    source, target = bags.write(bags.waves()), bags.path("out")
    text = "# By the night shift \N{SNOWMAN}\n" + (source / "metadata.yaml").read_text()
    (source / "metadata.yaml").write_text(text)
    (source / "notes.txt").write_text("wet floor")
    cli("repair", source, target)
    expected = text.replace("count: 197", "count: 200").replace("count: 217", "count: 220")
    assert (target / "metadata.yaml").read_text() == expected != text
    assert (target / "notes.txt").read_text() == "wet floor"
    stored = next(target.glob("in.*")).read_bytes()
    assert b"message_count: 220" in stored and b"message_count: 217" not in stored


@pytest.mark.parametrize("bags", ["mcap", "sqlite"], indirect=True)
def test_a_bare_file_with_an_awkward_name(bags, cli, tmp_path):
    inner = next(bags.write(bags.waves()).glob("in.*"))
    source = shutil.copy(inner, tmp_path / f"run #1 50%?{inner.suffix}")
    cli("repair", source, f"out{inner.suffix}")
    assert counts(tmp_path / f"out{inner.suffix}")["/joints"] == 200
    assert "format of its input" in cli("repair", source, "out.bag", fails=True)


@only_sqlite
def test_an_old_sqlite_bag_without_definitions(bags, cli):
    bags.store.register(get_types_from_msg("float64 depth", "acme/msg/Sonar"))
    source = bags.write([*bags.waves(), ("/sonar", 200, bags.new("acme/Sonar", 2.0))])
    with closing(sqlite3.connect(source / "in.db3")) as database:
        for table in ("schema", "metadata", "message_definitions"):
            database.execute(f"DROP TABLE {table}")
    cli("repair", source, "out")
    assert len(bags.read("out", "/joints")) == 200
    assert bags.raw("out")[-1] == bags.raw(source)[-1]

    def layout(folder):
        with closing(sqlite3.connect(folder / "in.db3")) as database:
            queries = "SELECT sql FROM sqlite_master ORDER BY name", "SELECT * FROM topics"
            return [database.execute(query).fetchall() for query in queries]

    assert layout(bags.path("out")) == layout(source)
    asked = "--topic", "/sonar", "--fields", "depth"
    assert "no usable definition" in cli("repair", source, "other", *asked, fails=True)


@pytest.mark.parametrize("bags", ["mcap", "sqlite"], indirect=True)
def test_a_gap_across_a_split_is_filled(bags, cli):
    entries = list(bags.waves(lost=(99, 100), blank=()))
    first = bags.write([entry for entry in entries if entry[1] < 100], "first")
    second = bags.write([entry for entry in entries if entry[1] >= 100], "second")
    whole = bags.write(entries)
    about = yaml.safe_load((whole / "metadata.yaml").read_text())
    info = about["rosbag2_bagfile_information"]
    (whole / info["relative_file_paths"].pop()).unlink()
    info["files"] = []
    for part in (first, second):
        own = yaml.safe_load((part / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
        info["files"] += own["files"]
        info["relative_file_paths"] += own["relative_file_paths"]
        shutil.copy(part / own["relative_file_paths"][0], whole)
    (whole / "metadata.yaml").write_text(yaml.safe_dump(about))
    cli("repair", whole, "out")
    positions = [message.position[0] for message in bags.read("out", "/joints")]
    np.testing.assert_allclose(positions, bags.wave(range(200)), atol=1e-3)
    copied = yaml.safe_load((bags.path("out") / "metadata.yaml").read_text())
    for file in copied["rosbag2_bagfile_information"]["files"]:
        inside = bags.raw(bags.path("out") / file["path"])
        assert file["message_count"] == len(inside)
        assert file["starting_time"]["nanoseconds_since_epoch"] == inside[0][1]


def test_a_big_endian_message_changes_in_the_filled_bytes_alone(bags, cli):
    def data(k, value):
        message = bags.joints(k, [value, 7])
        return bytes(bags.store.serialize_cdr(message, message.__msgtype__, little_endian=False))

    first = ("/j", 0, bags.joints(0, [3, 7]))
    cli("repair", bags.write([first, ("/j", 1, data(1, np.nan)), ("/j", 2, data(2, 3))]), "out")
    assert bags.raw("out")[1][2] == data(1, 3)


def record(opcode, *fields):
    return struct.pack("<BQ", opcode, sum(map(len, fields))) + b"".join(fields)


def sized(data):
    return struct.pack("<I", len(data)) + data


def test_mcap_keeps_publish_times_attachments_and_foreign_channels(bags, cli, tmp_path):
    """By hand, since rosbags writes none of these, nor lz4, nor a file without a summary."""
    kind = "sensor_msgs/msg/JointState"
    definition = bags.store.generate_msgdef(kind, ros_version=2)[0].encode()
    qos = sized(sized(b"offered_qos_profiles") + sized(b"[]  # as saved"))
    declared = [
        record(3, b"\1\0", sized(kind.encode()), sized(b"ros2msg"), sized(definition)),
        record(4, b"\5\0\1\0", sized(b"/joints"), sized(b"cdr"), qos),
        record(4, b"\7\0\0\0", sized(b"/log"), sized(b"json"), sized(b"")),
    ]
    heads = [struct.pack("<HIQQ", 5, 40 + k, 1000 + k, 900 + k) for k in range(3)]
    data = [bags.store.serialize_cdr(bags.joints(k, [k, k or np.nan]), kind) for k in range(3)]
    inner = b"".join([*declared, *(record(5, *pair) for pair in zip(heads, data, strict=True))])
    packed = lz4.frame.compress(inner)
    sizes = struct.pack("<QQQI", 1000, 1002, len(inner), zlib.crc32(inner))
    kept = [
        record(5, struct.pack("<HIQQ", 7, 1, 1003, 5), b"{}"),
        record(9, bytes(16), sized(b"robot.urdf"), sized(b"text/xml"), bytes(12)),
        record(12, sized(b"site"), sized(sized(b"room") + sized(b"7"))),
        record(0x80, b"private"),
    ]
    magic = b"\x89MCAP0\r\n"
    start = magic + record(1, sized(b"ros2"), sized(b"by hand"))
    chunk = record(6, sizes, sized(b"lz4"), struct.pack("<Q", len(packed)), packed)
    end = record(15, bytes(4)) + record(2, bytes(20)) + magic
    (tmp_path / "in.mcap").write_bytes(start + chunk + b"".join(kept) + end)
    assert "1 values filled" in cli("repair", "in.mcap", "out.mcap")
    copy = (tmp_path / "out.mcap").read_bytes()
    copy += lz4.frame.decompress(copy[copy.index(b"\x04\x22\x4d\x18") :])
    assert all(part in copy for part in (start, *declared, *heads, *kept))
    assert len(bags.raw(tmp_path / "out.mcap")) == 4


@every_format
@pytest.mark.parametrize("share", [0.0, 0.001, 0.5, 0.99])
def test_a_truncated_bag_gets_a_clear_message(bags, share, cli, tmp_path):
    source = bags.write(bags.waves())
    file = next(source.glob("in.*"), source)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    for words in (["repair", source, bags.path("out")], ["compare", source], ["fit", source, "m"]):
        message = cli(*words, fails=True)
        assert "truncated" in message and file.name in message
    assert list(tmp_path.iterdir()) == [source]


@every_format
def test_flipped_bytes_never_crash(bags, tmp_path):
    from cs_recovery.cli.main import main

    source = bags.write(bags.waves(40))
    file = next(source.glob("in.*"), source)
    good, random = np.frombuffer(file.read_bytes(), np.uint8), np.random.default_rng(0)
    for _ in range(25):
        bad = good.copy()
        bad[random.choice(np.flatnonzero((good != 0) & (good != 32)), 3)] ^= 0xC4
        file.write_bytes(bad.tobytes())
        assert main(["repair", str(source), str(bags.path("out")), "--overwrite"]) in (0, 2)


@pytest.mark.parametrize(
    ("size", "cause"), [(0, "wrong size"), (1 << 40, "the limit is"), (None, "ends in the middle")]
)
def test_a_size_that_lies_takes_no_memory(size, cause, cli, tmp_path):
    packed = zstd.compress(bytes(1 << 26))
    fields = struct.pack("<QQQI", 0, 0, size or 0, 0), sized(b"zstd")
    chunk = record(6, *fields, struct.pack("<Q", len(packed)), packed)
    chunk = struct.pack("<BQ", 6, 1 << 29) if size is None else chunk
    (tmp_path / "in.mcap").write_bytes(MAGIC + chunk + record(2, bytes(20)) + MAGIC)
    tracemalloc.start()
    try:
        assert cause in cli("repair", "in.mcap", "out.mcap", fails=True)
        assert tracemalloc.get_traced_memory()[1] < 1 << 25
    finally:
        tracemalloc.stop()


@only_sqlite
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("topics SET type = x'00'", "lacks its name, type"),
        ("metadata SET metadata = CAST(x'ff' AS TEXT)", "column 'metadata'. Copy it"),
        (
            "message_definitions SET encoded_message_definition = "
            "replace(encoded_message_definition, 'position', 'place')",
            "lacks the standard field 'position'",
        ),
    ],
)
def test_damaged_tables_are_refused_with_their_cause(bags, change, cause, cli):
    source = bags.write(bags.waves(5))
    with closing(sqlite3.connect(source / "in.db3")) as database:
        database.executescript(f"UPDATE {change}")
    assert cause in cli("repair", source, "out", fails=True)


@pytest.mark.parametrize(
    "about",
    [
        "- " * 2000,
        "{relative_file_paths: []}",
        "{relative_file_paths: [in.mcap, in.mcap]}",
        "{relative_file_paths: [in.mcap], compression_mode: [x]}",
        "{day: 2020-99-99}",
        " " * (9 << 20),
    ],
    ids=["deep", "no file", "twice", "list", "date", "huge"],
)
def test_damaged_metadata_is_named(bags, about, cli):
    source = bags.write(bags.waves(5))
    (source / "metadata.yaml").write_text(f"rosbag2_bagfile_information:\n  {about}")
    assert "metadata.yaml is" in cli("repair", source, "out", fails=True)


@only_sqlite
def test_a_table_that_breaks_its_own_rules_is_named_as_damage(bags, cli):
    source = bags.write(bags.waves(5))
    with closing(sqlite3.connect(source / "in.db3")) as database:
        database.executescript(
            "CREATE TABLE notes (x CHECK (x > 0)); PRAGMA ignore_check_constraints = 1;"
            "INSERT INTO notes VALUES (0)"
        )
    assert "in.db3 is truncated or damaged" in cli("repair", source, "out", fails=True)


def test_damaged_metadata_inside_an_mcap_file_is_named(bags, cli):
    file = bags.write(bags.waves(5)) / "in.mcap"
    file.write_bytes(file.read_bytes().replace(b"custom_data", b"\xffustom_data"))
    assert "in.mcap is truncated or damaged" in cli("repair", file, "out.mcap", fails=True)


@only_sqlite
def test_unfinished_recordings_are_named_as_such(bags, cli):
    source = bags.write(bags.waves())
    (source / "in.db3-wal").write_bytes(b"pages")
    assert "was not closed" in cli("repair", source, "out", fails=True)
    (source / "in.db3").unlink()
    assert "lacks in.db3" in cli("repair", source, "out", fails=True)
    (source / "metadata.yaml").unlink()
    assert "ros2 bag reindex" in cli("repair", source, "out", fails=True)

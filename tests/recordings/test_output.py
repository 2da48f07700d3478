"""Outputs are whole or absent, and nothing is replaced unasked."""

import io
import resource
import signal
import subprocess
import sys

import pytest

# Stops for good once the copy has begun, so that the kill always comes midway.
STALLED = """
import sys, threading
from cs_recovery.cli.main import main
from cs_recovery.recordings.edits import Edits
def stall(self, part, entries):
    yield next(entries)
    print("midway", flush=True)
    threading.Event().wait()
Edits.apply = stall
main(sys.argv[1:])
"""


def test_nothing_is_overwritten_unless_asked(bags, cli, contents, tmp_path):
    source, target = bags.write(bags.waves()), bags.write(bags.waves(20), "out")
    before = contents(tmp_path)
    assert "--overwrite" in cli("repair", source, target, fails=True)
    assert contents(tmp_path) == before
    cli("repair", source, target, "--overwrite")
    assert len(bags.read(target, "/joints")) == 200
    assert not (target / "out.mcap").exists()
    (tmp_path / "taken").write_text("mine")
    assert "--overwrite" in cli("fit", source, "taken", fails=True)
    assert "--overwrite" in cli("compare", source, "--report", "taken", fails=True)
    assert "can be replaced" in cli("fit", source, target, "--overwrite", fails=True)


def test_the_input_and_plain_folders_are_safe_even_when_asked(bags, cli, contents, tmp_path):
    source = bags.write(bags.waves())
    (tmp_path / "link").symlink_to(source)
    (tmp_path / "photos").mkdir()
    before = contents(tmp_path)
    for target in (source, "link", source / "inner", tmp_path):
        assert "change the input" in cli("repair", source, target, "--overwrite", fails=True)
    assert "can be replaced" in cli("repair", source, "photos", "--overwrite", fails=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_kill_leaves_no_output_and_the_next_run_clears_up(how, bags, cli, tmp_path):
    source = bags.write(bags.waves(lost=(), blank=()))
    command = [sys.executable, "-c", STALLED, "repair", source, tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"midway\n"
        process.send_signal(how)
    left = [path.name for path in tmp_path.iterdir() if path != source]
    assert len(left) == (how == signal.SIGKILL) and all(name[0] == "." for name in left)
    cli("repair", source, "out")
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out", "out.filled.jsonl"}


@pytest.mark.parametrize("bags", ["mcap", "sqlite", "ros1"], indirect=True)
def test_a_full_disk_leaves_the_old_output_as_it_was(bags, cli, contents, tmp_path):
    texts = [("/chat", k, bags.new("std_msgs/String", "x" * 100_000)) for k in range(30)]
    source, target = bags.write(texts), bags.write(texts[:1], "out")
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        message = cli("repair", source, target, "--overwrite", fails=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "free space" in message
    assert contents(tmp_path) == before


def test_many_bags_give_the_same_copies_on_any_number_of_workers(bags, cli, contents, tmp_path):
    sources = [bags.write(bags.waves(lost=(k,)), f"run{k}") for k in (40, 60, 80)]
    cli("repair", *sources, "one", "--workers", 1)
    cli("repair", *sources, "two", "--workers", 2)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert len(bags.read(tmp_path / "two" / "run80", "/joints")) == 200


def test_the_copy_of_a_link_has_the_name_of_the_link(cli, tmp_path):
    (tmp_path / "9f3a").write_text("x\n1\nNaN\n3\n")
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).symlink_to("9f3a")
    cli("repair", "a.csv", "b.csv", "out", "--workers", 1)
    assert (tmp_path / "out/b.csv").read_text() == "x\n1\n2\n3\n"


def test_one_bad_bag_does_not_stop_the_others(bags, cli, tmp_path):
    (tmp_path / "bad.mcap").write_bytes(b"")
    good = bags.write(bags.waves())
    assert "bad.mcap" in cli("repair", "bad.mcap", good, "all", "--workers", 1, fails=True)
    assert {path.name for path in (tmp_path / "all").iterdir()} == {"in", "in.filled.jsonl"}
    assert "same name" in cli("repair", good, "all/in", "again", fails=True)


def test_a_terminal_gets_a_progress_bar(bags, cli, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    cli("repair", bags.write(bags.waves()), "out")
    assert "in:   0%|" in terminal.getvalue()


def test_help_loads_nothing_heavy():
    code = "import sys, cs_recovery.cli.main; print({'numpy', 'rosbags', 'tqdm'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

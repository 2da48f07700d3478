"""Tables whose rows take turns between sensors or joints."""

import json

import numpy as np
import pytest

from cs_recovery import SignalModel

LEVELS = 1.5, 40.5, -7.25


def long_rows(names, skew=0.0):
    return [[f"{k + skew * j:g}", name, str(LEVELS[j])] for k in range(40) for j, name in names]


def run(cli, folder, header, rows, *options, fails=False):
    (folder / "in.csv").write_text("\n".join([header, *map(",".join, rows)]))
    printed = cli("repair", "in.csv", "out.csv", "--overwrite", *options, fails=fails)
    return printed if fails else (folder / "out.csv").read_text().splitlines()[1:]


@pytest.mark.parametrize("options", [(), ("--causal",)])
@pytest.mark.parametrize("skew", [0.0, 0.25])
@pytest.mark.parametrize("by_source", [False, True])
@pytest.mark.parametrize("names", [("hip", '"knee, left"', "toe"), ("3", "1", "12")])
def test_each_source_is_filled_from_its_own_rows(names, by_source, skew, options, cli, tmp_path):
    rows = long_rows(list(enumerate(names)), skew)
    if by_source:
        rows.sort(key=lambda row: names.index(row[1]))
        options += "--source-column", "who"
    damaged = [[*row[:2], ""] if i in (50, 64) else row for i, row in enumerate(rows) if i != 76]
    got = run(cli, tmp_path, "t,who,x", damaged, *options)
    expected = [",".join(row) for row in rows]
    assert sorted(got) == sorted(expected)
    assert abs(got.index(expected[76]) - 76) < 6


def test_a_joint_and_a_quantity_name_the_channels_together(cli, tmp_path):
    labels = [(j, q) for j in ("hip", "knee") for q in ("angle", "effort")]
    rows = [[str(k), *own, f"{3**i}.5"] for k in range(30) for i, own in enumerate(labels)]
    rows[42][3] = ""
    assert run(cli, tmp_path, "t,joint,what,x", rows)[42] == "10,knee,angle,9.5"
    (name,) = json.loads((tmp_path / "out.csv.filled.jsonl").read_text())["channels"]
    assert set(name.split("/")) == {"knee", "angle", "x"}


def test_fit_names_channels_as_the_node_does_and_compare_tells_of_the_sources(cli, tmp_path):
    run(cli, tmp_path, "t,joint,position", long_rows([(0, "hip"), (1, "knee")]))
    cli("fit", "in.csv", "model.npz")
    assert SignalModel.load(tmp_path / "model.npz").names == ("hip/position", "knee/position")
    assert "take turns by 'joint'" in cli("compare", "in.csv")


def test_a_rare_visitor_is_asked_about(cli, tmp_path):
    rows = [[str(k), "gps", "50.5"] if k % 20 == 5 else [str(k), "imu", "1.5"] for k in range(99)]
    rows[26][2] = ""
    assert "--source-column 'who'" in run(cli, tmp_path, "t,who,x", rows, fails=True)
    told = "--no-stand-ins", "--source-column"
    assert run(cli, tmp_path, "t,who,x", rows, *told, "who")[26] == "26,imu,1.5"
    assert float(run(cli, tmp_path, "t,who,x", rows, *told, "")[26].split(",")[2]) > 1.5


@pytest.mark.parametrize(
    ("header", "columns", "cause"),
    [("t,x", (0, 2), "rows with the same time"), ("who,x", (1, 2), "they need times")],
)
def test_turns_that_cannot_be_told_apart_are_refused(header, columns, cause, cli, tmp_path):
    rows = [[row[i] for i in columns] for row in long_rows([(0, "hip"), (1, "knee")])]
    assert cause in run(cli, tmp_path, header, rows, fails=True)


def test_modes_remarks_counters_and_coarse_stamps_do_not_split_one_source(cli, tmp_path):
    noise = np.random.default_rng(0).integers(2, size=200)
    rows = [
        [
            k // 10,
            "ab"[k // 25 % 2],
            k // 25 % 2 * 9.5,
            "xy"[k % 3 % 2],
            k % 10,
            n,
            n * 0.1,
            k + 0.5,
        ]
        for k, n in enumerate(noise)
    ]
    rows[77][-1] = ""
    got = run(cli, tmp_path, "t,mode,goal,note,tick,adc,volts,x", [list(map(str, r)) for r in rows])
    assert float(got[77].split(",")[-1]) == pytest.approx(77.5)


def test_episodes_whose_times_start_again_are_one_source(cli, tmp_path):
    rows = [[str(k), f"run {n}", f"{n}.5"] for n in range(70) for k in range(6)]
    rows[45][2] = ""
    assert run(cli, tmp_path, "t,episode,x", rows)[45] == "3,run 7,7.5"


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [(1, "Hip", "row 12: 'Hip' looks like another spelling"), (0, "", "row 12 has no time")],
)
def test_a_row_whose_source_or_time_is_unclear_is_named(column, cell, cause, cli, tmp_path):
    rows = long_rows([(0, "hip"), (1, "knee")])
    rows[10][column] = cell
    assert cause in run(cli, tmp_path, "t,who,x", rows, fails=True)

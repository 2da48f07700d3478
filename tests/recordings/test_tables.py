"""CSV as people save it."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from cs_recovery.recordings.table import read_numbers

# Each repaired file is the one given, with its `_` replaced by what follows the file.
FILES = {
    "plain": ("t,x\n0,1\n1,_\n2,2\n", "", "1.5"),
    "semicolons and decimal commas": ("t;x\r\n0,0;1,0\r\n0,5;_\r\n1,0;2,0\r\n", "", "1,5"),
    "a mark, a title and units": ("\ufeffRun 7\n\nt,x\ns,m\n0,1\n1,_\n2,2", "NaN", "1.5"),
    "text and quotes": ('t,note,x\n0,"a, b",1\n1,"two\nlines",_\n"2",=1+1,2\n', "#N/A", "1.5"),
    "tabs and comments": ("# log\nt\tx\n0\t1\n\n# pause\n1\t_\n2\t2\n# end\n", "nan", "1.5"),
    "spaces": ("0 1\n1 _\n2 2\n", "nan", "1.5"),
    "one column": ("x\n1\n_\n2\n", "NaN", "1.5"),
    "a last separator": ("t,x,\n0,1,\n1,_,\n2,2,\n", "", "1.5"),
    "uneven times": ("time,x\n0,0\n1,_\n4,8\n", "", "2"),
    "dates": (
        "time,x\n2024-01-31T23:59:59Z,0\n2024-02-01T00:00:00Z,_\n2024-02-01T00:00:03Z,8\n",
        "",
        "2",
    ),
    "another encoding": ("t,\udcb5m\n0,1\n1,_\n2,2\n", "", "1.5"),
    "a row with no time": ("t,x,y\n,0,1\n1,1,1\n2,2,1\n,_,1\n4,4,1\n", "", "3"),
    "thousands": ("t;x\n0;1 200,5\n1;_\n2;1\xa0201,0\n", "", "1200,75"),
    "a spreadsheet's errors": ("x,level\n1,info\n_,info\n2,info\n", "#DIV/0!", "1.5"),
    "a remark at the end": ("t,x\n-,-\n0,1\n1,_\n2,2\nExported by hand\n", "", "1.5"),
    "a column of rare remarks": ("t,x,event\n0,1,go\n1,_,\n2,2,\n", "", "1.5"),
    "a padded title": ("Run 7,,\nname,t,x\na,0,1\nb,1,_\nc,2,2\n", "", "1.5"),
    "numbers as names": ("t,1,2\n0,1,1\n1,_,1\n2,2,1\n", "", "1.5"),
    "quotes after spaces": ('t, x, y\n0, 1, "a, b"\n"1", _, "c ""d"""\n2, 2, "e"\n', "", "1.5"),
    "aligned columns": ("  0   1  7\n  1   _  7 \n  2   2  7\n", "nan", "1.5"),
    "minutes": ("time [min],x\n0,0\n1,_\n4,8\n", "", "2"),
    "a flag": ("t,x\n0,0\n1,0\n3,_\n4,1\n5,1\n", "", "1"),
    "whole numbers and semicolons": ("t;x\n0;1\n1;_\n2;3\n", "", "2"),
}


def save(folder, text):
    (folder / "in.csv").write_bytes(text.encode(errors="surrogateescape"))
    return folder / "in.csv"


def repaired(cli, folder, text, *options):
    cli("repair", save(folder, text), "out.csv", "--overwrite", *options)
    return (folder / "out.csv").read_bytes().decode(errors="surrogateescape")


@pytest.mark.parametrize("name", FILES)
def test_the_blank_is_filled_and_every_other_byte_is_kept(name, cli, tmp_path):
    text, blank, fill = FILES[name]
    expected = text.replace("_", fill)
    assert repaired(cli, tmp_path, text.replace("_", blank)) == expected
    assert json.loads((tmp_path / "out.csv.filled.jsonl").read_text())["action"] == "filled"


@pytest.mark.parametrize("options", [(), ("--causal",)])
@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("t", "{}".format),
        ("time [ms]", lambda k: f"{20 * k}"),
        ("%time", lambda k: f"{1700000000123456789 + k * 10**7}"),
        ("Time", "12:00:{:02}".format),
        ("timestamp", "2024-01-31 12:00:{:02}+01:00".format),
    ],
)
def test_a_lost_row_is_put_back_with_no_text_invented(name, time, options, cli, tmp_path):
    lines = [f"{name},x,note\n", *(f"{time(k)},5,ok\n" for k in range(40))]
    text = "".join(lines[:31] + lines[32:])
    lines[31] = lines[31].replace("ok", "")
    assert repaired(cli, tmp_path, text, *options) == "".join(lines)
    assert repaired(cli, tmp_path, text, "--no-stand-ins", *options) == text


def test_causal_uses_no_later_row_and_drops_none(cli, tmp_path):
    text = "t,x\n0,1\n0,1\n1,\n2,9\n"
    assert repaired(cli, tmp_path, text, "--causal") == text.replace("1,\n", "1,1\n")


def test_columns_can_be_chosen(cli, tmp_path):
    text = "when,x,id\n0,0,1\n1,,\n4,8,2\n"
    got = repaired(cli, tmp_path, text, "--time-column", "when", "--fields", "x")
    assert got == text.replace("1,,", "1,2,")
    assert "Did you mean 'when'" in cli("fit", "in.csv", "m", "--time-column", "wen", fails=True)


def test_a_column_that_starts_empty_is_filled_once_it_is_seen(cli, tmp_path):
    text = "t,x,y\n" + "".join(f"{k},1,{2 if k > 600 and k != 650 else ''}\n" for k in range(700))
    assert repaired(cli, tmp_path, text) == text.replace("650,1,\n", "650,1,2\n")


def test_a_column_that_starts_empty_may_turn_out_to_be_text(cli, tmp_path):
    text = "t,x,event\n" + "".join(f"{k},1,{'bump' * (k == 650)}\n" for k in range(700))
    assert repaired(cli, tmp_path, text.replace("\n5,1,", "\n5,,")) == text


def test_what_is_left_unfilled_is_explained(cli, tmp_path):
    printed = cli("repair", save(tmp_path, "a,b,c\n1,1,\n,,\n3,3,\n"), "out.csv")
    assert "write NaN in them" in printed and "within --max-gap" in printed


def test_quaternion_columns_keep_unit_length_across_a_flip(cli, tmp_path):
    repaired(cli, tmp_path, "t,qw,qx,qy,qz\n0,1,0,0,0\n1,,,,\n2,-0.6,-0.8,0,0\n")
    np.testing.assert_allclose(read_numbers(tmp_path / "out.csv")[1, 1:3], [0.8**0.5, 0.2**0.5])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no numbers"),
        ("t,x\n0,1\n1,2\n2,oops\n3,4\n4,5\n", "row 4: 'oops'"),
        ("t,x\n0,oops\n1,2\n2,3\n", "row 2: 'oops'"),
        ("t,x\n0,1\n1,2\n2,3,4\n3,4\n", "row 4: 3 cells"),
        ("t;x\n0;1.5\n1;2,5\n", "mixes"),
        ("t\tx\n0\t1,234\n1\t2,345\n", "decimals or thousands"),
        ("1,5\n2,5\n", "two numbers, or one"),
        ("time,x\n01/02/2024,1\n02/02/2024,2\n", "'01/02/2024'"),
        ("t,note\n0,a\n1,b\n", "no column of numbers"),
        ('t,x,n\n0,1,a\n1,,"b\n2,2,c\n', "row 3: a quote is never closed"),
        pytest.param("t,x\n" + "1," * 1_100_000, "a line of over", id="long"),
        ("t\0,\0x\0", "UTF-8"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(text, cause, cli, tmp_path):
    assert cause in cli("repair", save(tmp_path, text), "out.csv", fails=True)
    assert not (tmp_path / "out.csv").exists()


@given(
    arrays(
        np.float64,
        array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=6),
        elements=st.floats(-1e9, 1e9),
    ),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " ."]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
)
def test_read_numbers_gives_back_what_was_saved(tmp_path, values, marks, newline, header):
    delimiter, decimal = marks
    rows = [[f"{value:.17e}".replace(".", decimal) for value in row] for row in values]
    rows[:0] = [list("abcdef")[: values.shape[1]]] * header
    text = newline.join(map(delimiter.join, rows))
    np.testing.assert_array_equal(read_numbers(save(tmp_path, text)), values)


def test_read_numbers_leaves_out_an_index_and_text(tmp_path):
    path = save(tmp_path, ',name,a,b\n0,x,"1,234.5",\n1,y,2,3\n')
    np.testing.assert_array_equal(read_numbers(path), [[1234.5, np.nan], [2, 3]])


def test_read_numbers_keeps_the_place_of_an_empty_column_between_others(tmp_path):
    path = save(tmp_path, ",1.5,,3,\n,4,,6,\n")
    np.testing.assert_array_equal(read_numbers(path), [[1.5, np.nan, 3], [4, np.nan, 6]])


def test_a_stand_in_lands_in_its_own_run_when_the_times_start_again(cli, tmp_path):
    lines = ["t,x\n", *(f"{k},{x}\n" for x in (1.5, 7.5) for k in range(40))]
    for options in ((), ("--causal",)):
        assert repaired(cli, tmp_path, "".join(lines[:70] + lines[71:-5]), *options) == "".join(
            lines[:-5]
        )


@pytest.mark.parametrize("options", [(), ("--causal",)])
def test_modes_take_a_reading_and_counters_a_whole_number(options, cli, tmp_path):
    truth = np.array([[k, [1, 7, 4][k // 10 % 3], 100 + 3 * k, k * k % 17] for k in range(200)])
    rows = [[str(cell) for cell in row] for row in truth]
    for k in (109, 129, 155):
        rows[k][1:] = "", "", ""
    repaired(cli, tmp_path, "\n".join(map(",".join, [["t", "mode", "n", "adc"], *rows])), *options)
    got = read_numbers(tmp_path / "out.csv")
    np.testing.assert_array_equal(got[:, :3], truth[:, :3])
    np.testing.assert_array_equal(got, np.rint(got))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[1.0, 2.0, 3.0, 4.0]\n", "brackets"),
        ("array([[1.0, 2.0, 3.0],\n[4.0, 5.0, 6.0]])\n", "brackets"),
        ("[1.0 2.0 3.0]\n[4.0 5.0 6.0]\n", "brackets"),
        ("abc 1.2,0.5,3\n4,5,6\n7,8,9\n", "header, or data with a fault"),
    ],
)
def test_read_numbers_drops_no_number_as_text(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_numbers(save(tmp_path, text))

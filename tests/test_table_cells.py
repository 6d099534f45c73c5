"""Units, truth values and damage in recordings; ranges of columns; arms of several columns."""

import os

import numpy as np
import pytest

from fewbits.errors import UsageError
from fewbits.tables import read_features, read_recording

SOUND = b"left;-70\nright;-60\n" * 250


@pytest.fixture
def read(tmp_path):
    def read(content, reader=read_recording, **options):
        path = tmp_path / "survey.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return reader(path, **options)

    return read


def lists(recording):
    return {name: readings.tolist() for name, readings in recording.items()}


@pytest.mark.parametrize("header", ["", "mast,heard\n", "Trial 3\nmast,heard\n"])
def test_truth_values_are_one_and_zero(read, header):
    recording = read(header + "a,TRUE\nb,false\na,True\nb,1\n")
    assert lists(recording) == {"a": [1, 1], "b": [0, 1]}
    assert (recording.unit, recording.notes) == ("", [])


@pytest.mark.parametrize("unit", ["%", " %", " dBm", "°C", "\u202fµA", " Mbit/s", " m/s2", "Ω"])
@pytest.mark.parametrize("header", ["", "mast;level\n"])
def test_one_unit_after_every_number_is_the_unit(read, header, unit):
    recording = read(f"{header}a;1,5{unit}\nb;-2{unit}\nb;NaN\na;1 200{unit}\n")
    np.testing.assert_equal(lists(recording), {"a": [1.5, 1200], "b": [-2, np.nan]})
    assert recording.unit == unit.strip()


def test_names_may_look_like_numbers_with_units(read):
    assert lists(read("2.4GHz,-70\n5GHz,-80\n")) == {"2.4GHz": [-70], "5GHz": [-80]}
    wide = read("2.4GHz,5GHz\n-70,-80\n", columns=["1", "2"])
    assert lists(wide) == {"2.4GHz": [-70], "5GHz": [-80]}


@pytest.mark.parametrize("cells", [["900 mV", "1.2 V"], ["70%", "0.7"], ["5 mW", "5 MW"]])
def test_units_that_differ_are_refused(read, cells):
    with pytest.raises(UsageError, match=r"line 2: .* is not a number in"):
        read("".join(f"a,{cell}\n" for cell in cells))


@pytest.mark.parametrize(
    "cell", [b"ERR", b"-7x", b"-7.0.1", b"-70-70", b"\xff\xfe", b"\0\0", b"9.9e37", b"-"]
)
@pytest.mark.parametrize("above", [0, 250])
def test_a_rare_cell_that_is_no_number_is_a_failed_reading(read, cell, above):
    recording = read(SOUND[: 19 * above] + b"left;" + cell + b"\n" + SOUND)
    assert np.flatnonzero(np.isnan(recording["left"])).tolist() == [above]
    assert (list(recording), recording.unit) == (["left", "right"], "")
    assert f"line {2 * above + 1}:" in recording.notes[0]


@pytest.mark.parametrize("line", [b"\x11;\x02", b"le\xfft;-70", b"rebooting", b"left;-7left;-70"])
def test_garbled_lines_are_counted_and_make_no_arm(read, line):
    recording = read((SOUND + line + b"\n") * 3)
    assert lists(recording) == {"left": [-70] * 750, "right": [-60] * 750}
    assert recording.notes[0].startswith("3 readings")
    assert "line 501" in recording.notes[0]


def test_a_rare_bad_cell_in_a_wide_file_is_a_failed_reading(read):
    recording = read("a,b\n" + "1,2\n" * 100 + "?,3\n", columns=["a", "b"])
    assert np.isnan(recording["a"][-1])
    assert recording["b"][-1] == 3
    assert "line 102" in recording.notes[0]


def test_many_unreadable_cells_are_refused_but_declared_failures_are_not(read):
    with pytest.raises(UsageError, match=r"line 501: 'ERR' is not a number.* 20 cannot be read"):
        read(SOUND + b"left;ERR\n" * 20)
    assert np.isnan(read(SOUND + b"left;NA\n" * 200)["left"]).sum() == 200


def test_a_rare_arm_in_another_encoding_is_not_taken_for_damage(read):
    with pytest.raises(UsageError, match="UTF-8"):
        read(SOUND * 4 + "côté;-50\n".encode("cp1252") * 10)


def test_rows_without_an_arm_are_skipped_and_counted(read):
    recording = read("arm,reward\na,1\n,9\na,2\n ,9\n,\n")
    assert lists(recording) == {"a": [1, 2]}
    assert recording.notes == [
        "Skipped 2 rows of the recording that name no arm. The first is line 3."
    ]


@pytest.mark.parametrize(
    "line", ["ch=3 lqi=200", "12.5 rx ch: 3 rssi: -70", "ch=3,lqi=200", '{"ch": 3, "lqi": 200}']
)
@pytest.mark.parametrize("options", [{}, {"arm_column": "ch", "reward_column": "2"}])
def test_a_text_log_is_called_one(read, line, options):
    with pytest.raises(UsageError, match="text log and not a table"):
        read("booting\n" + f"{line}\n" * 20, **options)


def test_names_with_equals_signs_make_no_log(read):
    assert lists(read("sf=7 -101\nsf=9 -95\n")) == {"sf=7": [-101], "sf=9": [-95]}


def test_ranges_of_columns(read):
    table = "t,a,b,c,1-2\n0,1,2,3,4\n"
    assert list(read(table, columns=["2-4"])) == ["a", "b", "c"]
    assert list(read(table, columns=["a,3-4"])) == ["a", "b", "c"]
    assert lists(read(table, columns=["1-2"])) == {"1-2": [4]}
    assert list(read("t,11,12,13\n0,1,2,3\n", columns=["11-12"])) == ["11", "12"]
    for bad in ("2-9", "4-2", "1-99999999999"):
        with pytest.raises(UsageError, match="there is no column"):
            read(table, columns=[bad])


def test_a_header_of_a_word_and_numbers_is_not_taken_for_readings(read):
    with pytest.raises(UsageError, match="--header-line 1"):
        read("t,1,2\n" + "0,1,2\n" * 300, columns=["2", "3"])


@pytest.mark.parametrize("columns", [["Mast", "att"], "att,mast", ["1-2"]])
def test_several_arm_columns_make_settings(read, columns):
    rows = "mast,att,snr\nroof,10,1\nroof,2.0,2\nRoof,2,3\nshed,0.5,4\nroof,2.0,5\n,2,6\n"
    recording = read(rows, arm_column=columns)
    assert list(lists(recording).items()) == [
        ("att=0.5 mast=shed", [4]),
        ("att=2 mast=roof", [2, 3, 5]),
        ("att=10 mast=roof", [1]),
    ]
    assert recording.settings["att=2 mast=roof"] == {"att": 2, "mast": "roof"}
    assert recording.axes == {"att": [0.5, 2, 10], "mast": ["roof", "shed"]}


def test_an_axis_is_text_unless_all_of_it_is_numbers_in_one_unit(read):
    rows = "band,gain,power,snr\n900MHz,1,2 dBm,0\n5GHz,auto,14 dBm,0\n"
    axes = read(rows, arm_column="1-3").axes
    assert axes == {"band": ["5GHz", "900MHz"], "gain": ["1", "auto"], "power": [2, 14]}


def test_a_column_with_a_comma_in_its_name_is_one_column(read):
    recording = read("gain, dB;snr\n3;1\n", arm_column="gain, dB")
    assert (lists(recording), recording.settings) == ({"3": [1]}, {})


@pytest.mark.parametrize(("columns", "message"), [("1,1", "twice"), ("1-7", "up to 6")])
def test_refused_arm_columns(read, columns, message):
    with pytest.raises(UsageError, match=message):
        read("1,2,3,4,5,6,7,8\n", arm_column=columns, reward_column="8")


def test_each_feature_has_its_own_unit(read):
    rows = "arm,gain,tilt,indoor\na,2.5 dBi,10°,TRUE\nb,3 dBi,0°,FALSE\n"
    assert read(rows, read_features, arms=["a", "b"]).tolist() == [[2.5, 10, 1], [3, 0, 0]]


def test_files_past_the_limits_are_refused(read):
    with pytest.raises(UsageError, match="line 2 has 1,000,000 characters"):
        read("a,1\n" + "7" * 3_000_000)
    with pytest.raises(UsageError, match="up to 1,024 features"):
        read(("0.12345," * 20_000 + "1\n") * 2, read_features, arms=["a", "b"])


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/zero")
def test_a_file_with_no_end_is_refused():
    with pytest.raises(UsageError, match="not UTF-8 text"):
        read_recording("/dev/zero")


@pytest.mark.parametrize("garbage", ["-7,1", "1.500.250", '"-7', '"-7"0', "1x"])
@pytest.mark.parametrize(("sound", "value"), [("-70.5", -70.5), ("TRUE", 1)])
def test_no_garbled_cell_costs_more_than_its_own_line(read, garbage, sound, value):
    rows = [f"left\t{sound}\n"] * 400
    rows[20] = rows[300] = f"left\t{garbage}\n"
    recording = read("".join(rows), decimal=".")
    assert np.count_nonzero(recording["left"] == value) == 398
    assert recording.notes[0].startswith("2 readings")
    assert "line 21:" in recording.notes[0]


def test_lines_are_counted_through_cells_that_span_several(read):
    rows = 'arm,reward,remark\na,1,"two\nlines"\n"a,2,\n' + "a,3,\n" * 300 + "a,?,\n"
    recording = read(rows)
    assert lists(recording)["a"][:-1] == [1] + [3] * 300
    assert "line 4:" in recording.notes[0]
    with pytest.raises(UsageError, match="line 305 starts with #"):
        read(rows.replace("a,?", "#a,1"))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_with_its_mark_gives_what_utf_8_does(read, encoding):
    text = "\ufeffarm\treward\r\ncôté\t21.5 °C\r\nmât\t19 °C\r\n"
    assert lists(read(text.encode(encoding))) == {"côté": [21.5], "mât": [19]}

import csv
import gzip
import io
import sys

import pandas as pd
import pytest
from file_reading import NUMBERS, batches, places, rows
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_metricspec as ms
from mlflow_metricspec.core import limits
from mlflow_metricspec.sources import open_source
from mlflow_metricspec.sources.untyped import delimited, text

CLEAN = [(1234.5, 2.0), (-3.25, 2.25)]
LABELS = {"target": "label", "prediction": "label"}
H = "target,prediction\n"


@pytest.fixture(params=[10, 30, text.CHUNK_CHARACTERS])
def save(request, tmp_path, monkeypatch):
    """Small chunks put every case on both sides of a boundary between blocks."""
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", request.param)

    def save(content, encoding="utf-8"):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    "content",
    [
        H + "1234.5,2\n-3.25,2.25",
        "\ufeff Target , PREDICTION\r\n1234.5, 2\r\n\r\n  \r\n-3.25, 2.25\r\n",
        "target,prediction\r1234.5,2\r-3.25,2.25\r",
        "target;prediction\n1234,5;2\n-3,25;2,25\n",
        "target;prediction\n1.234,5;2\n\u22123,25;2,25\n",
        "sep=;\ntarget;prediction\n1\u00a0234,5;2\n-3,25;225E-2\n;\n",
        "target;prediction\n1'234.5;2\n-3.25;2.250\n",
        H + '"1,234.5",2\n-3.25,2.25\n',
        H + '"1234,5",2\n"-3,25","2,250"\n',
        'target, note, prediction\n1234.5, "a, b", 2\n-3.25, 5" pipe, 2.25\n',
        "Export of target and prediction,\ntarget,sales\n,\n" + H + "1234.5,2\n,\n-3.25,2.25\n,\n",
        '"","target","prediction"\n"1",1234.5,2\n"2",-3.25,2.25\n',
        '"target" "prediction"\n"1" 1234.5 2\n"2" -3.25 2.25\n',
        "target\tprediction\n1\t1234.5\t2\n2\t-3.25\t2.25\n",
        H + "1234.5,2,\n-3.25,2.25,\n",
        "target|prediction|\n1234.5|2\n-3.25|2.25\n",
        'note,target,prediction,note\n"a\n\nb",1234.5,2,\n"""",-3.25,2.25,x\n',
        '{"target": 1234.5, "prediction": 2}\n\n{"prediction": "2.25", "target": -3.25}\n',
        "target\tprediction\r\n1234.5\t2\r\n-3.25\t2.25\r\n".encode("utf-16"),
        gzip.compress(b"target,prediction\n1234.5,2\n-3.25,2.25\n", mtime=0),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(save, content):
    assert rows(save(content)) == CLEAN


@pytest.mark.parametrize(
    ("words", "encoding"),
    [(("Zürich", "Köln"), "cp1252"), (("Москва", "Казань"), "cp1251"), (("東京", "大阪"), "cp932")],
)
def test_windows_code_pages(save, words, encoding):
    assert rows(save("target;prediction\r\n" + "{};{}\r\n".format(*words) * 2, encoding), LABELS) == [words] * 2


@pytest.mark.parametrize(("encoding", "refused"), [("utf-8", False), ("cp1252", True)])
def test_an_accent_past_the_sample_is_never_misread(save, monkeypatch, encoding, refused):
    monkeypatch.setattr(text, "_SAMPLE_BYTES", 20)
    path = save(H + "a,b\na,b\né,b\n", encoding)
    if refused:
        with pytest.raises(ms.DataError, match=r"line 4.*--encoding"):
            rows(path, LABELS)
    assert rows(path, LABELS, encoding=encoding if refused else None)[-1] == ("é", "b")


@pytest.mark.parametrize(
    ("content", "message", "options", "settled"),
    [
        (H + '2,3\n"1,234",5\n', "'1,234' at line 3.*ambiguous", {"decimal": "."}, [(2, 3), (1234, 5)]),
        (H + '2.5,3\n"1,234",5\n', "'1,234' at line 3.*ambiguous", {"decimal": "."}, [(2.5, 3), (1234, 5)]),
        ("target;prediction\n1,234;5\n", "line 2.*ambiguous", {"decimal": ","}, [(1.234, 5)]),
        ("target;prediction\n1.234;5\n", "line 2.*ambiguous", {"decimal": ","}, [(1234, 5)]),
        (H + '1.234,5\n"2,5",1\n', "line 2.*ambiguous", {"decimal": ","}, [(1234, 5), (2.5, 1)]),
        (
            H + "1,2\n3,#DIV/0!\n",
            "'prediction' holds '#DIV/0!' at line 3",
            {"na": "#DIV/0!"},
            [(1, 2), (3, None)],
        ),
        (H + "1,2\nTotal,2\n", "line 3.*totals row", {"skip_footer": 1}, [(1, 2)]),
        (H + "1,2\n\n(1 row)\n\n", "line 4.*1 cell where", {"skip_footer": 1}, [(1, 2)]),
        ("n,target,prediction\na,1,2\nSumme,1,2\nx,,\n", "line 3.*footer 2", {"skip_footer": 2}, [(1, 2)]),
        ("n,target,prediction\na,1,2\nTotal,5,6\n", "totals row", {"skip_footer": 0}, [(1, 2), (5, 6)]),
        ("n,target,prediction\na,1,2\nb,3,2\n,4,4\n", "line 4.*sums", {"skip_footer": 1}, [(1, 2), (3, 2)]),
        (H + "1,2\n" * 4 + "4,8\n", "line 6.*sums", {"skip_footer": 1}, [(1, 2)] * 4),
    ],
)
def test_an_option_settles_what_is_ambiguous(save, content, message, options, settled):
    with pytest.raises(ms.DataError, match=message) as caught:
        rows(save(content))
    name = next(iter(options))
    assert f"--{name.replace('_', '-')} " in str(caught.value) and f"{name}=" in str(caught.value)
    assert rows(save(content), **options) == settled


WEST, EAST = "w,1.5,2\nw,3,-4\nw,2,7\n", "e,5,6\n" * 8


@pytest.mark.parametrize(
    ("body", "options", "line"),
    [
        (WEST + "West Total,6.5,5\n" + EAST + "East Total,40,48\nGrand Total,46.5,53\n", {"skip_footer": 2}, 5),
        (WEST + "\nSubtotal,6.5,5\n" + EAST + "Subtotal,40,48\n", {"skip_footer": 1}, 6),
        (WEST + "Summe Nord-West,6.51,4.99\n" + EAST, {}, 5),
        ("w,1,2\nNord Ergebnis,1,2\n" + EAST, {}, 3),
        (WEST + "West Total,6.5,5\ne,5,6\nEast Total,5,6\n", {}, 5),
    ],
)
@pytest.mark.parametrize("first_column", ["region,", ","])
def test_a_subtotal_is_refused_unless_it_is_vouched_for(save, first_column, body, options, line):
    path = save(first_column + H + body)
    with pytest.raises(ms.DataError, match=f"line {line} .*looks like a subtotal") as caught:
        rows(path, **options)
    assert ("--skip-footer 0" in str(caught.value)) == (not options)
    assert len(rows(path, skip_footer=0)) == body.count(",") // 2


@pytest.mark.parametrize("body", [WEST + "Total,9,1\n", WEST + "w,6.5,5\n", "w,0,0\nTotal,0,0\n"])
def test_a_caption_or_a_sum_alone_makes_no_subtotal(save, body):
    assert len(rows(save("brand," + H + body + EAST))) == (body + EAST).count("\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (H + "1,2\n1,5,2\n", "line 3.*3 cells where the header has 2"),
        (H + "1,5,2\n2,5,3\n", "line 2.*3 cells"),
        (H + "1,2,\n" * 120 + "1,5,2\n", "line 122.*3 cells"),
        ("\ntarget,prediction,target\n1,2,3\n", "line 3.*duplicate"),
        ("target;prediction\n1,5;2\n1.5;2\n", "'1.5' at line 3.*unlike '1,5' at line 2"),
        ('target,prediction,note\n1,2,x\n1,2,"a\n3,4,b\n', "quote at line 3"),
        ('target,prediction,note\n1,2,"a\n3,4,"b\n5,6,c\n', "quote at line 2"),
        (H + "1,(2)\n", "line 2.*brackets"),
        (H + "1,2\n" + H + "3,4\n", "repeated at line 3"),
        ("1,2\n" + H + "3,4\n", "data at line 1"),
        (gzip.compress((H + "1,2\n").encode(), mtime=0)[:-6], "Cannot read data.csv"),
        ('{"target": 1, "prediction": 2}\n{"target": 1,\n', "line 2"),
        ('{"target": 1, "target": 2}\n', "line 1.*duplicate key 'target'"),
        ('{\n"target": 1, "prediction": 2}', "one whole object on each line"),
    ],
)
def test_a_broken_file_is_refused_with_cause_and_line(save, content, message):
    with pytest.raises(ms.DataError, match=message):
        rows(save(content))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("target;prediction\n1,234;1\n0,5;1\n", [(1.234, 1), (0.5, 1)]),
        (H + '"1,234",1\n"1,234,567",1\n', [(1234, 1), (1234567, 1)]),
        (H + "1.234,1\n", [(1.234, 1)]),
        (H + "NA,1\nnan,1\n,1\n#N/A,inf\n", [(None, 1)] * 3 + [(None, float("inf"))]),
        (H + "1,1\n2,2\n3,3\n", [(1, 1), (2, 2), (3, 3)]),
        ("n,target,prediction\na,1,2\nb,,\n", [(1, 2), (None, None)]),
    ],
)
def test_numbers_that_the_file_itself_settles(save, content, expected):
    assert rows(save(content)) == expected


def test_an_unsure_guess_of_the_encoding_is_reported(save, caplog):
    path = save(H + "è,a\n", "cp1252")
    assert rows(path, LABELS, encoding="cp1252") == [("è", "a")] and not caplog.text
    rows(path, LABELS)
    assert "--encoding" in caplog.text


def test_labels_stay_as_spelled(save):
    assert rows(save(H + 'NA,01\nNone,1\nEU," "\n'), LABELS) == [("NA", "01"), ("None", "1"), ("EU", None)]
    assert rows(save("target;prediction\n1,0;a,b\n"), LABELS) == [("1.0", "a,b")]
    assert rows(save(H + '"1,0",2\n'), LABELS) == [("1,0", "2")]


def test_na_among_numeric_labels_needs_an_option(save):
    path = save(H + "1,1\nNA,0\n0,0\n")
    with pytest.raises(ms.DataError, match=r"'NA' at line 3.*--na 'NA'"):
        rows(path, LABELS)
    assert rows(path, LABELS, na="NA")[1] == (None, "0")
    assert rows(path, LABELS, na="")[1] == ("NA", "0")


def test_places_are_true_lines(save):
    path = save('Title\n\ntarget,prediction,note\n1,2,"a\nb"\n\n3,4,c\n,,\n5,6,d\n')
    assert places(path, size=2) == [f"line {line} of data.csv" for line in (4, 7, 9)]


def test_features_have_the_types_of_the_whole_file(save):
    path = save("target,count,gap,truth,code,real\n" + "1,1,1,True,1,1\n" * 3 + "0,2,NA,False,x,0.5\n")
    names = ["count", "gap", "truth", "code", "real"]
    parts = [batch.features for batch in batches(path, {"target": "label"}, 1, names)]
    whole = pd.read_csv(path)[names]
    for row, part in enumerate(parts):
        pd.testing.assert_frame_equal(part, whole[row : row + 1].reset_index(drop=True))
    assert len(parts) == 4


@pytest.mark.parametrize(
    "content",
    ["a,b,c\n1,2,3\n", "Report, final\n\na;b;c\n1,5;2,5;3\n1,5;2,5;3\n", ",a,b,c\n0,1,2,3\n1,1,2,3\n"],
)
def test_the_header_is_found_without_expected_names(save, content):
    assert open_source(save(content), []).names == ["a", "b", "c"]


def test_a_header_may_hold_a_line_break_or_stand_above_an_empty_line(save):
    assert open_source(save('a,"b\nc"\nx,y\nx,y\n'), []).names == ["a", "b\nc"]
    assert open_source(save("a,b\n\n1,2\n3,4\n"), []).names == ["a", "b"]


def test_half_a_character_in_json_stays_visible(save):
    assert rows(save('{"target": "\\ud800", "prediction": 1}'), LABELS) == [("\\ud800", "1")]


def test_a_json_key_may_first_appear_far_down(save):
    path = save('{"target": 1}\n' * 1001 + '{"target": 1, "prediction": 2}\n')
    assert rows(path)[-2:] == [(1, None), (1, 2)]


def test_standard_input_can_be_read_again(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"{H}1,2\n".encode())))
    assert rows("-") == rows("-") == [(1, 2)]


def test_paths_and_options_that_cannot_work(save, monkeypatch):
    path = save(H + "1,2\n" + "9" * 200)
    with pytest.raises(ms.DataError, match=r"Did you mean 'data\.csv'"):
        rows(path.with_name("date.csv"))
    for options in [{"encoding": "klingon"}, {"sheet": "a"}, {"separator": ";;"}, {"decimal": "x"}]:
        with pytest.raises(ms.DataError, match=repr(*options.values())):
            rows(path, **options)
    monkeypatch.setattr(text, "CHUNK_CHARACTERS", 10)
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 100)
    with pytest.raises(ms.DataError, match="more than 100 characters"):
        rows(path)


CELL = st.text('ab1 ,;"\n\té', max_size=5)


@settings(max_examples=100)
@given(st.lists(st.tuples(CELL, CELL, CELL), max_size=8), st.sampled_from(",;\t"), st.integers(1, 80))
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, table, separator, chunk):
    table = [(f"{a}x", b, f"x{c}") for a, b, c in table]
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, delimiter=separator).writerows([("target", "note", "prediction"), *table])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "CHUNK_CHARACTERS", chunk)
        assert rows(path, LABELS, 3, encoding="utf-8") == [(a.strip(), c.strip()) for a, _, c in table]


def test_arrows_threads_are_given_no_bytes_that_python_must_free():
    data = H.encode()
    references = sys.getrefcount(data)
    reader = delimited._arrow_copy(data)
    assert sys.getrefcount(data) == references
    assert reader.read() == data


PIECES = [
    *(piece.encode() for piece in ["1", "0.5", "1,234", "NA", "Total", "target", "1e999", "é", "null", "NaN"]),
    *(bytes([byte]) for byte in b',,,;;\n\n\n\r"\t \0\xff{}[].-'),
    *(b"1,2\n", b'{"target": ', b'"prediction": ', b'"\\ud800"', b"}\n", b"9" * 400),
]
STARTS = [b"", H.encode(), b"target;prediction\n", b'{"target": 1, "prediction": ', b"\xff\xfe", b"\x1f\x8b"]


@settings(max_examples=300)
@given(
    st.sampled_from(STARTS),
    st.lists(st.sampled_from(PIECES), max_size=14).map(b"".join),
    st.sampled_from(["number", "label"]),
    st.sampled_from([{}, {}, {"skip_footer": 1}, {"decimal": ","}, {"na": "1"}, {"encoding": "utf-16"}]),
)
def test_any_text_is_read_whole_or_refused(tmp_path_factory, start, rest, kind, options):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes(start + rest)
    try:
        source = open_source(ms.DataFile(path, **options), list(NUMBERS))
        for batch in source.batches(dict.fromkeys(source.names, kind), 2, source.names):
            assert len(batch.features) == len(batch) > 0
            assert batch.place(len(batch) - 1).startswith("line ")
    except ms.MetricSpecError as error:
        assert "fuzzed.csv" in str(error)


def test_a_long_cell_is_read_without_changing_the_csv_modules_limit(tmp_path):
    (path := tmp_path / "data.csv").write_text(f"target,prediction,note\n1,2,{'x' * 200_000}\n")
    assert rows(path) == [(1, 2)]
    with pytest.raises(csv.Error, match="field limit"):
        list(csv.reader(path.read_text().splitlines()))

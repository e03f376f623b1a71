"""Specs as people save them, and random damage."""

import copy
import textwrap
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spec_helpers import FORMAT_1, refusal

import mlflow_metricspec as ms
from mlflow_metricspec.spec import to_yaml

CLEAN = """\
name: churn
description: Modèle de résiliation, évalué à chaque version
task: binary
positive_label: "résilié"  # the rarer one
columns:
  target: état du compte
metrics:
  - f1
  - f_alpha: {alpha: 2, threshold: 0.3}
"""


def saved(folder, content):
    (path := folder / "spec.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


SAME = {
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "code page": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "indented": textwrap.indent("---\n" + CLEAN, "    "),
    "document marks": f"---\n{CLEAN}...\n---\n",
    "tabs after colons": CLEAN.replace(": ", ":\t").replace("  #", "\t#").replace("\n", "\t\n"),
    "no-break spaces": CLEAN.replace("  ", "\xa0\xa0").replace(": ", ":\xa0").replace("- ", "-\xa0"),
    "trailing no-break spaces": CLEAN.replace("\n", "\xa0\n\xa0\n"),
}


@pytest.mark.parametrize("form", SAME)
def test_it_loads_the_same(tmp_path, form):
    clean = ms.load_spec(saved(tmp_path, CLEAN))
    assert (clean.positive_label, clean.columns.target) == ("résilié", "état du compte")
    assert ms.load_spec(saved(tmp_path, SAME[form])) == clean


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.replace("\n  ", "\n\t"), "line 6: this is not valid YAML: it is indented with a tab"),
        (CLEAN.replace('"résilié"', "“résilié”"), "line 4, positive_label: '“résilié”' has curly quotes"),
        (CLEAN.replace('"résilié"', '"résilié”'), "curly quotes"),
        (CLEAN.replace("0.3", "0,3"), "line 9"),
        (CLEAN.replace("f1", "f\u200b1"), r"'f\u200b1'. Did you mean 'f1'"),
        (CLEAN.replace("task: ", "task:"), "space after"),
        (CLEAN + "\x1a", "line 10"),
        (b"PK\x03\x04\x00\x00\xff\xfe\x80\x00" * 20, "not a text file"),
    ],
)
def test_or_the_message_names_the_cause(tmp_path, content, words):
    assert words in refusal(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        ("très élevé", "cp1252"),
        ("año", "cp1252"),
        ("£10", "cp1252"),
        ("отток", "cp1251"),
        ("+AGEAYg-", "ascii"),
    ],
)
def test_a_short_spec_in_a_code_page_is_read_right_with_a_warning(tmp_path, caplog, label, encoding):
    content = f"task: binary\npositive_label: {label}\nmetrics: [f1]\n".encode(encoding)
    assert ms.load_spec(saved(tmp_path, content)).positive_label == label
    assert ("is not UTF-8" in caplog.text) == (encoding != "ascii")


def test_a_clean_spec_gives_no_warning(tmp_path, caplog):
    for spec in (FORMAT_1, "builtin:binary", "builtin:regression", saved(tmp_path, CLEAN)):
        ms.load_spec(spec)
    assert caplog.text == ""


def test_no_break_spaces_in_quotes_and_between_words_are_kept(tmp_path):
    spec = ms.load_spec(saved(tmp_path, CLEAN.replace("résilié", "a:\xa0b").replace("état du", "état\xa0du")))
    assert (spec.positive_label, spec.columns.target) == ("a:\xa0b", "état\xa0du compte")


def loads_or_is_refused(spec):
    """Only a MetricSpecError may come out, and whatever loads can be stored."""
    loaded = None
    with suppress(ms.MetricSpecError):
        loaded = ms.load_spec(spec)
    if loaded:
        assert ms.load_spec(loaded.definition).fingerprint == loaded.fingerprint
        assert loaded.column_names() and to_yaml(loaded.definition)


TEXT = FORMAT_1.read_text("utf-8").replace("base.yaml", "builtin:binary")
PIECES = [
    *":-[]{},#&*!|>'\"%@`?\t\n\\\0\x85\u2028\xa0“",
    *("  ", "- ", ": ", "\n---\n", "<<: ", "&a ", "*a ", "!!str ", "null", ".inf"),
    *('"\\U99999999"', '"\\ud800"', "%YAML 1.3\n---\n"),
]
EDITS = st.tuples(st.integers(0, len(TEXT)), st.integers(0, 12), st.sampled_from(PIECES) | st.text(max_size=3))


@settings(max_examples=250)
@given(st.lists(EDITS, min_size=1, max_size=3))
def test_damaged_text(tmp_path, edits):
    text = TEXT
    for at, length, piece in edits:
        text = text[:at] + piece + text[at + length :]
    loads_or_is_refused(saved(tmp_path, text))


@settings(max_examples=60)
@given(st.binary(max_size=60))
def test_random_bytes(tmp_path, content):
    loads_or_is_refused(saved(tmp_path, content))


WORDS = st.sampled_from(
    [
        *(
            "metric",
            "class",
            "average",
            "threshold",
            "columns",
            "score",
            "metrics",
            "gates",
            "locked",
            "task",
        ),
        *(
            "extends",
            "version",
            "multiclass",
            "regression",
            "builtin:multiclass",
            "f1",
            "roc",
            "2%",
            "",
            "\0",
        ),
    ]
)
SCALARS = WORDS | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(SCALARS, inner, max_size=3),
    max_leaves=5,
)
MULTICLASS = {
    "task": "multiclass",
    "classes": ["a", "b", 3],
    "columns": {"score": {"a": "x", "b": "y", 3: "z"}},
    "metrics": [{"f1": {"class": "a"}}, "mcc", {"roc_auc": {"average": "weighted"}}],
    "locked": ["columns", "classes", "slices"],
    "gates": [{"metric": "f1", "better_by": "1%"}],
}


def containers(data):
    if isinstance(data, dict | list):
        yield data
        for item in data.values() if isinstance(data, dict) else data:
            yield from containers(item)


def damaged(spec, draw):
    spec = copy.deepcopy(spec)
    for _ in range(draw(st.integers(1, 2))):
        holder = draw(st.sampled_from([one for one in containers(spec) if one]))
        keys = st.sampled_from(list(holder)) | WORDS if isinstance(holder, dict) else st.just(-1)
        holder[draw(keys)] = draw(VALUES)
    return spec


@settings(max_examples=500)
@given(st.booleans(), st.data())
def test_damaged_dicts(binary, data):
    loads_or_is_refused(damaged(ms.load_spec(FORMAT_1).definition if binary else MULTICLASS, data.draw))


@settings(max_examples=150)
@given(st.booleans(), st.data())
def test_damaged_parents_and_children(tmp_path, binary, data):
    whole = ms.load_spec(FORMAT_1).definition if binary else MULTICLASS
    parent = saved(tmp_path, repr(damaged(whole, data.draw)).replace("None", "null"))
    loads_or_is_refused({**damaged(whole, data.draw), "extends": parent})

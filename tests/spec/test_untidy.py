"""Tests that specs load as editors and web pages leave them, and that random damage never causes a crash."""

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


def save_spec(folder, content):
    path = folder / "spec.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


EQUIVALENT_FORMS = {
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


@pytest.mark.parametrize("form", EQUIVALENT_FORMS)
def test_a_spec_loads_the_same_in_any_encoding_line_ending_and_spacing(tmp_path, form):
    clean = ms.load_spec(save_spec(tmp_path, CLEAN))
    assert (clean.positive_label, clean.columns.target) == ("résilié", "état du compte")
    assert ms.load_spec(save_spec(tmp_path, EQUIVALENT_FORMS[form])) == clean


@pytest.mark.parametrize(
    ("content", "expected_text"),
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
def test_a_spec_that_cannot_be_read_is_refused_with_the_cause(tmp_path, content, expected_text):
    assert expected_text in refusal(save_spec(tmp_path, content))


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
    assert ms.load_spec(save_spec(tmp_path, content)).positive_label == label
    assert ("is not UTF-8" in caplog.text) == (encoding != "ascii")


def test_a_clean_spec_gives_no_warning(tmp_path, caplog):
    for spec in (FORMAT_1, "builtin:binary", "builtin:regression", save_spec(tmp_path, CLEAN)):
        ms.load_spec(spec)
    assert caplog.text == ""


def test_no_break_spaces_in_quotes_and_between_words_are_kept(tmp_path):
    spec = ms.load_spec(save_spec(tmp_path, CLEAN.replace("résilié", "a:\xa0b").replace("état du", "état\xa0du")))
    assert (spec.positive_label, spec.columns.target) == ("a:\xa0b", "état\xa0du compte")


def assert_loads_or_is_refused(spec):
    """Assert that loading raises nothing but a MetricSpecError, and that whatever loads can be stored."""
    loaded = None
    with suppress(ms.MetricSpecError):
        loaded = ms.load_spec(spec)
    if loaded:
        assert ms.load_spec(loaded.definition).fingerprint == loaded.fingerprint
        assert loaded.column_names() and to_yaml(loaded.definition)


INTACT_TEXT = FORMAT_1.read_text("utf-8").replace("base.yaml", "builtin:binary")
INSERTIONS = [
    *":-[]{},#&*!|>'\"%@`?\t\n\\\0\x85\u2028\xa0“",
    *("  ", "- ", ": ", "\n---\n", "<<: ", "&a ", "*a ", "!!str ", "null", ".inf"),
    *('"\\U99999999"', '"\\ud800"', "%YAML 1.3\n---\n"),
]
EDITS = st.tuples(
    st.integers(0, len(INTACT_TEXT)), st.integers(0, 12), st.sampled_from(INSERTIONS) | st.text(max_size=3)
)


@settings(max_examples=250)
@given(st.lists(EDITS, min_size=1, max_size=3))
def test_randomly_edited_text_loads_or_is_refused(tmp_path, edits):
    text = INTACT_TEXT
    for start, length, insertion in edits:
        text = text[:start] + insertion + text[start + length :]
    assert_loads_or_is_refused(save_spec(tmp_path, text))


@settings(max_examples=60)
@given(st.binary(max_size=60))
def test_a_file_of_random_bytes_loads_or_is_refused(tmp_path, content):
    assert_loads_or_is_refused(save_spec(tmp_path, content))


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


def find_containers(data):
    if isinstance(data, dict | list):
        yield data
        for item in data.values() if isinstance(data, dict) else data:
            yield from find_containers(item)


def damage(spec, draw):
    """Return a copy of the spec in which one or two values are replaced or added at random."""
    spec = copy.deepcopy(spec)
    for _ in range(draw(st.integers(1, 2))):
        holder = draw(st.sampled_from([container for container in find_containers(spec) if container]))
        keys = st.sampled_from(list(holder)) | WORDS if isinstance(holder, dict) else st.just(-1)
        holder[draw(keys)] = draw(VALUES)
    return spec


@settings(max_examples=500)
@given(st.booleans(), st.data())
def test_a_randomly_damaged_dict_loads_or_is_refused(is_binary, data):
    assert_loads_or_is_refused(damage(ms.load_spec(FORMAT_1).definition if is_binary else MULTICLASS, data.draw))


@settings(max_examples=150)
@given(st.booleans(), st.data())
def test_a_damaged_child_of_a_damaged_parent_loads_or_is_refused(tmp_path, is_binary, data):
    intact = ms.load_spec(FORMAT_1).definition if is_binary else MULTICLASS
    parent = save_spec(tmp_path, repr(damage(intact, data.draw)).replace("None", "null"))
    assert_loads_or_is_refused({**damage(intact, data.draw), "extends": parent})

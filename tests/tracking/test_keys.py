"""Any slice value, metric name or prefix gives MLflow keys that every store accepts and keeps apart."""

import re
import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from mlflow.utils.validation import _validate_metric_name

import mlflow_metricspec as ms
from mlflow_metricspec.tracking.run_data import KEY_GROUPS, check_prefix, make_key_segment, make_metric_keys

AWKWARD_VALUES = [
    *(
        "west",
        "West",
        "WEST",
        "west.",
        "west ",
        "<18",
        ">18",
        "<=18",
        "lt_18",
        "[30, 50)",
        "30_50",
        "a/b",
        "a_b",
    ),
    *("a\\b", "a:b", "Zürich", "Zurich", "東京", "大阪", "..", ".", "", " ", "nul", "COM1.txt", "missing"),
    *("--missing", "1.5", "-1.5", "a.b", "x" * 300, "x" * 301, "𝔘" * 300, "é", "\0", "\ud800", None),
]
any_value = st.one_of(st.sampled_from(AWKWARD_VALUES), st.text(max_size=60))


def normalize_key(key):
    """Return the key as a store sees it that ignores case, accents, and dots and spaces at the end."""
    bare = "".join(
        character for character in unicodedata.normalize("NFKD", key) if not unicodedata.combining(character)
    )
    return bare.casefold().rstrip(". ")


def assert_legal(key):
    _validate_metric_name(f"slices/{key}")
    assert not re.search(r'[<>:"/\\|?*]|[. ]$', key)
    assert key.split(".")[0].upper() not in ("CON", "NUL", "PRN", "AUX", "COM1", "LPT1")
    assert 0 < len(key.encode()) <= 255


@example([(value,) for value in AWKWARD_VALUES])
@given(st.lists(st.tuples(any_value), unique=True) | st.lists(st.tuples(any_value, any_value), unique=True))
def test_any_slice_values_get_legal_and_distinct_keys(slices):
    keys = [make_key_segment(slice_values) for slice_values in slices]
    for key in keys:
        assert_legal(key)
    assert len({normalize_key(key) for key in keys}) == len(slices)


def test_slices_by_two_columns_whose_values_join_to_the_same_text_get_distinct_keys():
    crossings = [("a.b", "c"), ("a", "b.c"), ("a_b", "c"), ("a", "b_c"), ("missing", "c"), (None, "c")]
    assert len({make_key_segment(slice_values) for slice_values in crossings}) == len(crossings)


def test_keys_are_pinned_so_that_old_runs_line_up_with_new_ones():
    slices = [["west"], ["west", "pro"], [None], ["<18"], ["Zürich"]]
    assert [make_key_segment(slice_values) for slice_values in slices] == [
        "west",
        "west.pro",
        "--missing",
        "lt_18--d3ada71886",
        "Zürich--0f3baa6ffd",
    ]


def test_metrics_keep_their_names_unless_a_store_could_not_hold_them():
    kept = ["roc_auc", "RMSE", "précision", "top 5", "f0.5"]
    keys = make_metric_keys([*kept, "f1", "F1", "f1/macro", "recall@10", "slices"])
    assert [keys[name] for name in kept] == kept
    for key in keys.values():
        assert_legal(key)
    assert len({key.casefold() for key in [*keys.values(), *KEY_GROUPS]}) == len(keys) + len(KEY_GROUPS)


@pytest.mark.parametrize("prefix", ["", "/a", "a//b", "../a", "a:b", "a`b", "nul", "x" * 61, 3])
def test_an_illegal_prefix_is_refused(prefix):
    with pytest.raises(ms.DataError, match="prefix"):
        check_prefix(prefix)

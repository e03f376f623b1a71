import re
import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from mlflow.utils.validation import _validate_metric_name

import mlflow_metricspec as ms
from mlflow_metricspec.tracking.keys import GROUPS, check_prefix, metric_keys, part

AWKWARD = [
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
values = st.one_of(st.sampled_from(AWKWARD), st.text(max_size=60))


def as_the_dullest_store_sees(key):
    bare = "".join(sign for sign in unicodedata.normalize("NFKD", key) if not unicodedata.combining(sign))
    return bare.casefold().rstrip(". ")


def assert_legal(key):
    _validate_metric_name(f"slices/{key}")
    assert not re.search(r'[<>:"/\\|?*]|[. ]$', key)
    assert key.split(".")[0].upper() not in ("CON", "NUL", "PRN", "AUX", "COM1", "LPT1")
    assert 0 < len(key.encode()) <= 255


@example([(value,) for value in AWKWARD])
@given(st.lists(st.tuples(values), unique=True) | st.lists(st.tuples(values, values), unique=True))
def test_any_slice_values_get_legal_and_distinct_keys(slices):
    keys = [part(one) for one in slices]
    for key in keys:
        assert_legal(key)
    assert len({as_the_dullest_store_sees(key) for key in keys}) == len(slices)


def test_crossings_that_join_to_the_same_text_stay_apart():
    crossings = [("a.b", "c"), ("a", "b.c"), ("a_b", "c"), ("a", "b_c"), ("missing", "c"), (None, "c")]
    assert len({part(one) for one in crossings}) == len(crossings)


def test_keys_are_pinned_so_that_old_runs_line_up_with_new_ones():
    slices = [["west"], ["west", "pro"], [None], ["<18"], ["Zürich"]]
    assert [part(one) for one in slices] == [
        "west",
        "west.pro",
        "--missing",
        "lt_18--d3ada71886",
        "Zürich--0f3baa6ffd",
    ]


def test_metrics_keep_their_names_unless_a_store_could_not_hold_them():
    kept = ["roc_auc", "RMSE", "précision", "top 5", "f0.5"]
    keys = metric_keys([*kept, "f1", "F1", "f1/macro", "recall@10", "slices"])
    assert [keys[name] for name in kept] == kept
    for key in keys.values():
        assert_legal(key)
    assert len({key.casefold() for key in [*keys.values(), *GROUPS]}) == len(keys) + len(GROUPS)


@pytest.mark.parametrize("prefix", ["", "/a", "a//b", "../a", "a:b", "a`b", "nul", "x" * 61, 3])
def test_an_illegal_prefix_is_refused(prefix):
    with pytest.raises(ms.DataError, match="prefix"):
        check_prefix(prefix)

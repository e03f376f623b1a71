"""Numbers are written as people write them: with an exponent only below 1e-9, or from 1e15 on."""

import pytest

import mlflow_metricspec as ms
from mlflow_metricspec.charts.wording import describe_direction, format_compact, format_number


@pytest.mark.parametrize(
    ("value", "sign", "expected"),
    [
        (2.48e-5, "+", "+0.0000248"),
        (-2.48e-5, "+", "-0.0000248"),
        (2.48e-5, "", "0.00002480"),
        (1e-9, "", "0.000000001000"),
        (9.9e-10, "", "9.900e-10"),
        (2.5e12, "", "2,500,000,000,000"),
        (1e15 - 1, "+", "+999,999,999,999,999"),
        (1e15, "+", "+1.00e+15"),
    ],
)
def test_a_value_has_an_exponent_only_if_it_is_tiny_or_huge(value, sign, expected):
    assert format_number(value, sign) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (0, "0"),
        (0.05, "0.05"),
        (-2.5e-5, "-0.000025"),
        (1e-9, "0.000000001"),
        (1e-10, "1e-10"),
        (1234567, "1,234,567"),
        (1e15, "1e+15"),
    ],
)
def test_a_bound_has_no_trailing_zeros_and_an_exponent_only_if_it_is_tiny_or_huge(value, expected):
    assert format_compact(value) == expected


def test_a_small_ideal_value_is_written_in_full():
    assert describe_direction("zero", 1e-5) == "best at 0.00001"


def test_the_error_for_scores_that_need_a_threshold_writes_their_range_in_full():
    with pytest.raises(ms.DataError, match=r"The scores run from -0\.00002 to 3,000,000,000, so"):
        ms.compute({"task": "binary", "metrics": ["f1"]}, {"target": [0, 1], "score": [-2e-5, 3e9]})

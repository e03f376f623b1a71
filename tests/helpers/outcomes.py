"""The codes of a result's notices, and of a refusal."""

from contextlib import contextmanager

import pytest

import mlflow_metricspec as ms


def codes(result):
    return [notice.code for notice in result.notices]


def message_of(result, code):
    """Return the message of the only notice with this code."""
    [message] = [notice.message for notice in result.notices if notice.code == code]
    return message


@contextmanager
def refused(code, match=None):
    """Expect an error with this code."""
    with pytest.raises(ms.MetricSpecError, match=match) as caught:
        yield
    assert caught.value.code == code, caught.value

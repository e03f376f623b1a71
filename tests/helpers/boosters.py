"""LightGBM and XGBoost. Where the system lacks their OpenMP library, a test is skipped when it uses one."""

from importlib import import_module

import pytest


class _Unloadable:
    """Stands in for a module that does not load, and skips the test that uses it."""

    def __init__(self, reason):
        self.reason = reason

    def __getattr__(self, name):
        if name.startswith(("_", "pytest")):  # pytest looks for marks and fixtures
            raise AttributeError(name)
        pytest.skip(self.reason)


def _import_or_stand_in(name):
    try:
        return import_module(name)
    except (OSError, ValueError) as error:
        return _Unloadable(f"{name} does not load: {error}")


lightgbm, xgboost = _import_or_stand_in("lightgbm"), _import_or_stand_in("xgboost")

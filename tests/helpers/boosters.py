"""LightGBM and XGBoost. Where the system lacks their OpenMP library, a test is skipped when it uses one."""

from importlib import import_module

import pytest


class _Unloadable:
    def __init__(self, reason):
        self.reason = reason

    def __getattr__(self, name):
        if name.startswith(("_", "pytest")):  # pytest looks for marks and fixtures
            raise AttributeError(name)
        pytest.skip(self.reason)


def _load(name):
    try:
        return import_module(name)
    except (OSError, ValueError) as error:
        return _Unloadable(f"{name} does not load: {error}")


lightgbm, xgboost = _load("lightgbm"), _load("xgboost")

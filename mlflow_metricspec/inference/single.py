# FORWARD
# ruff: noqa
from .single_value import Evidence as Evidence
from .single_value import from_folds as from_folds
from .single_value import from_resamples as from_resamples

# FORWARD
# ruff: noqa
from .batch import concat_columns as concat_columns
from .batch import rebatch as rebatch

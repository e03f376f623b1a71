# FORWARD
# ruff: noqa
from .metrics import QueryMetric as QueryMetric

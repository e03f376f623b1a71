# FORWARD
# ruff: noqa
from .formulas import evaluate_metrics as evaluate_metrics
from .slice_measurement import NamedGroup as NamedGroup
from .slice_measurement import measure_group as measure_group

# FORWARD
# ruff: noqa
from .critical_values import simultaneous_factor as simultaneous_factor

# FORWARD
# ruff: noqa
from .unit_chart import UnitChart as UnitChart

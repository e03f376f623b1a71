# FORWARD
# ruff: noqa
from .thresholds import rounded_down as rounded_down
from .thresholds import shortest_decimal as shortest_decimal

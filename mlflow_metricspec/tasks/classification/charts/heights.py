# FORWARD
# ruff: noqa
from .curves import curve_heights as curve_heights

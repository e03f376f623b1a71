# FORWARD
# ruff: noqa
from .slices import Trend as Trend

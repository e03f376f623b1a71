# FORWARD
# ruff: noqa
from .run_data import curves as curves

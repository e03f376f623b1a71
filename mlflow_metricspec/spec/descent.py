# FORWARD
# ruff: noqa
from .locks import departures as departures

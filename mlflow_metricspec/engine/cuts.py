# FORWARD
# ruff: noqa
from .preparation import Edges as Edges

# FORWARD
# ruff: noqa
from .tables import ChartTable as ChartTable
from .tables import cells as cells
from .tables import weights as weights

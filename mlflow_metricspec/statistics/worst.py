# FORWARD
# ruff: noqa
from .regression_charts import Worst as Worst
from .regression_charts import WorstRows as WorstRows

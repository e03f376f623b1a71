# FORWARD
# ruff: noqa
from .regression_charts import Density as Density
from .regression_charts import DensityGrid as DensityGrid

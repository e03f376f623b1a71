# FORWARD
# ruff: noqa
from .thresholds import Scores as Scores
from .thresholds import Split as Split
from .thresholds import Swept as Swept
from .thresholds import both_ways as both_ways
from .thresholds import totals_at_each_edge as totals_at_each_edge

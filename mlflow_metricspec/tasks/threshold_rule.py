# FORWARD
# ruff: noqa
from .shared_checks import check_threshold_rule as check_threshold_rule
from .shared_checks import metric_nodes as metric_nodes

# FORWARD
# ruff: noqa
from .roc_curve import Curve as Curve
from .roc_curve import Ranking as Ranking

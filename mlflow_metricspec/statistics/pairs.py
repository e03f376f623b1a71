# FORWARD
# ruff: noqa
from .counts import LabelPairs as LabelPairs
from .counts import Pairs as Pairs

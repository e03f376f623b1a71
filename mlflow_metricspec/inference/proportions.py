# FORWARD
# ruff: noqa
from .single_value import PseudoRows as PseudoRows
from .single_value import newcombe_auc as newcombe_auc

# FORWARD
# ruff: noqa
from .stored_outputs import ScoredSource as ScoredSource
from .stored_outputs import StoredOutputs as StoredOutputs

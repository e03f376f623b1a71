# FORWARD
# ruff: noqa
from .baseline_types import Bench as Bench
from .baseline_types import LocatedResult as LocatedResult

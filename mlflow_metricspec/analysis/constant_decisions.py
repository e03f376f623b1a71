# FORWARD
# ruff: noqa
from .comparison import check_constant_decisions as check_constant_decisions

# FORWARD
# ruff: noqa
from .critical_values import all_pairs_bound as all_pairs_bound
from .critical_values import normal_bound as normal_bound
from .critical_values import sidak_bound as sidak_bound
from .critical_values import student_bound as student_bound

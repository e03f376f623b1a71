# FORWARD
# ruff: noqa
from .run_data import check_prefix as check_prefix

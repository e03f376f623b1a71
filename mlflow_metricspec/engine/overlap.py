# FORWARD
# ruff: noqa
from .tuning_table import share_rows as share_rows

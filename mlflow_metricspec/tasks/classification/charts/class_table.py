# FORWARD
# ruff: noqa
from .confusion import class_table as class_table

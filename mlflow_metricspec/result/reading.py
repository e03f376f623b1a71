# FORWARD
# ruff: noqa
from .model import read_result as read_result

# FORWARD
# ruff: noqa
from .connection import use_store as use_store

# FORWARD
# ruff: noqa
from .context import opened as opened

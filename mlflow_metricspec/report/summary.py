# FORWARD
# ruff: noqa
from .reports import markdown as markdown

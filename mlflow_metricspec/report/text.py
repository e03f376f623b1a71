# FORWARD
# ruff: noqa
from .markdown import markdown_text as markdown_text

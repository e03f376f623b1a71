# FORWARD
# ruff: noqa
from .registry import PluginErrorContext as PluginErrorContext

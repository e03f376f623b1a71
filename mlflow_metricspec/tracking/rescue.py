# FORWARD
# ruff: noqa
from .destination import drawn_or_kept as drawn_or_kept
from .destination import write_output as write_output

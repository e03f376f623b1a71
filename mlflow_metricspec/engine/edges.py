# FORWARD
# ruff: noqa
from .slicing import bin_codes as bin_codes
from .slicing import roundest as roundest

# FORWARD
# ruff: noqa
from .resamples import pack as pack
from .resamples import rounding_of as rounding_of
from .resamples import unpack as unpack

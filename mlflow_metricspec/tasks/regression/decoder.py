# FORWARD
# ruff: noqa
from ..regression import NumberDecoder as NumberDecoder

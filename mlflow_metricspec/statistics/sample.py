# FORWARD
# ruff: noqa
from .distribution import MOST_SAMPLED as MOST_SAMPLED
from .distribution import EvenSample as EvenSample

# FORWARD
# ruff: noqa
from .schema import describe as describe
from .schema import direction_of_class as direction_of_class
from .schema import summary as summary

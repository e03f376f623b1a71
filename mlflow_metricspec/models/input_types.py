# FORWARD
# ruff: noqa
from .inputs import InputType as InputType

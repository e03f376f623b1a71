# FORWARD
# ruff: noqa
from .yaml_format import scalar as scalar

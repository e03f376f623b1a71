# FORWARD
# ruff: noqa
from .gates import doubts_on as doubts_on

# FORWARD
# ruff: noqa
from .decoder import Cases as Cases
from .decoder import CountedNotice as CountedNotice
from .decoder import names_at as names_at

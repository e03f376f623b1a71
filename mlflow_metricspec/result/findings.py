# FORWARD
# ruff: noqa
from .records import Against as Against
from .records import Ends as Ends
from .records import Finding as Finding
from .records import SearchRecord as SearchRecord

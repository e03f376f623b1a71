"""From a spec and a table to a result: check, scan, merge, then apply each formula."""

from .measure import data_fingerprint, measure
from .tables import is_spark

__all__ = ["data_fingerprint", "is_spark", "measure"]

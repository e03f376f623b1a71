# FORWARD
# ruff: noqa
from .tables import first_rows as first_rows
from .tables import size_heading as size_heading
from .tables import weakest_first as weakest_first

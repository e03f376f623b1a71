# FORWARD
# ruff: noqa
from .dates import DAY as DAY
from .dates import Times as Times
from .dates import times_in as times_in

# FORWARD
# ruff: noqa
from .date_shocks import DATE_BUCKETS as DATE_BUCKETS
from .date_shocks import ENOUGH_DATES as ENOUGH_DATES
from .date_shocks import FEWEST_DATES as FEWEST_DATES
from .date_shocks import SERIES_GROUPS as SERIES_GROUPS

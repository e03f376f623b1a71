# FORWARD
# ruff: noqa
from .tuning_table import EveryThreshold as EveryThreshold
from .tuning_table import at_every_threshold as at_every_threshold

# FORWARD
# ruff: noqa
from .executors import run_scan as run_scan
from .preparation import fingerprint_data as fingerprint_data
from .preparation import model_outputs as model_outputs
from .preparation import profile_targets as profile_targets
from .preparation import reader_for as reader_for

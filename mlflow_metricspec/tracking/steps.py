# FORWARD
# ruff: noqa
from .delivery import log_step as log_step
from .delivery import run_for_steps as run_for_steps

# FORWARD
# ruff: noqa
from .delivery import deliver_saved as deliver_saved

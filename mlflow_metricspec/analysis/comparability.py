# FORWARD
# ruff: noqa
from .pairing import changed_parameters as changed_parameters
from .pairing import other_data as other_data
from .pairing import other_definitions as other_definitions
from .pairing import require_comparable as require_comparable

# FORWARD
# ruff: noqa
from .row_groups import CHANGED as CHANGED
from .row_groups import Arrangement as Arrangement
from .row_groups import KeyRuns as KeyRuns
from .row_groups import arrangements as arrangements
from .row_groups import batch_row_groups as batch_row_groups

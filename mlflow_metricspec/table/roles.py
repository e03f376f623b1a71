# FORWARD
# ruff: noqa
from .columns import OUTPUT_ROLES as OUTPUT_ROLES
from .columns import Columns as Columns
from .columns import names_in as names_in

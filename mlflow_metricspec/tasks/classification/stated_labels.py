# FORWARD
# ruff: noqa
from .task import check_labels as check_labels
from .task import scored_classes as scored_classes

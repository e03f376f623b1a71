# FORWARD
# ruff: noqa
from .model_versions import LoadedModel as LoadedModel
from .model_versions import tagged_threshold as tagged_threshold

# FORWARD
# ruff: noqa
from .yaml_format import inline as inline
from .yaml_format import to_yaml as to_yaml

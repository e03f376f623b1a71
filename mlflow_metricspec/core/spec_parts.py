# FORWARD
# ruff: noqa
from .base_models import SpecPart as SpecPart
from .base_models import Text as Text

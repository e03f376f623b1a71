"""Specs: read, merged with those they extend, and checked."""

from .loader import load_spec
from .model import Spec
from .writing import to_yaml

__all__ = ["Spec", "load_spec", "to_yaml"]

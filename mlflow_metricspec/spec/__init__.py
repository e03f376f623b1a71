"""Turns a YAML file or a dict into a checked `Spec`, which says what to measure and what a model must meet.

How a spec is loaded: `loader.load_spec` has `yaml_format` read the file, and each spec that it `extends`, into trees of
`SpecNode`s, which are values that remember their file and line. It merges the trees. `draft` then checks each key and
builds its value, and `locks` refuses changes to what a parent has locked. All problems are collected and raised as one
SpecError. Without any, the values become the fields of a frozen `model.Spec`.

How a key is added: give `model.Spec` a field with a default and a description, and read it as `spec.<key>` where it is
needed. The docstring of `model` has the details.
"""

from .loader import load_spec
from .model import Spec
from .yaml_format import to_yaml

__all__ = ["Spec", "load_spec", "to_yaml"]

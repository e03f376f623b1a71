# FORWARD
# ruff: noqa
from .inputs import digest_inputs as digest_inputs

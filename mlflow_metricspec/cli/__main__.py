"""Lets `python -m mlflow_metricspec.cli` run the `metricspec` command."""

from . import main

main(prog_name="metricspec")

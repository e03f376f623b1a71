"""What users' code and scripts rely on. Add to these lists freely; any other change breaks someone."""

import inspect

import click
import pytest

import mlflow_metricspec as ms
from mlflow_metricspec import testing
from mlflow_metricspec.cli import main
from mlflow_metricspec.plugins import hookspecs

CALLS = {
    "load_spec": "(spec)",
    "compute": "(spec, data, model=None, baseline=None, *, columns=None, threshold=None, tune_on=None, labels=None, "
    "history=None, paired=None)",
    "evaluate": "(spec, data, model=None, baseline=None, experiment=None, run_name=None, prefix=None, *, "
    "columns=None, threshold=None, tune_on=None, labels=None, history=None, step=None, paired=None)",
    "rank": "(results, by=None)",
    "scorer": "(spec, metric=None, *, threshold=None)",
    "Board.to_frame": "(self)",
    "Board.to_dict": "(self)",
    "Result.by_fold": "(self)",
    "compare": "(candidate, baseline, *, paired=None)",
    "load_result": "(reference)",
    "DataFile": "(path, *, encoding=None, separator=None, decimal=None, na=(), sheet=None, skip_footer=None)",
    "register": "(plugin)",
    "from_function": "(function, *, tasks, better, name=None, reads='prediction')",
    "Result.to_frame": "(self)",
    "Result.to_dict": "(self)",
    "Result.save": "(self, path)",
    "Result.figures": "(self)",
    "RowLoss.loss": "(self, target, prediction)",
    "QueryMetric.value": "(self, grades, ideal)",
    "testing.check_metric": "(metric)",
    "Metric.formula": "(self, *views, **_)",
    "Metric.statistics": "(self)",
    "Artifact.chart": "(self, setting, *views, **_)",
    "Artifact.draw": "(self, figure, result)",
    "Artifact.statistics": "(self, setting)",
}
ERRORS = {"ComparisonError", "DataError", "GateError", "PluginError", "SpecError", "TrackingError"}
CLASSES = {
    "Artifact",
    "Board",
    "Chart",
    "Notice",
    "Confusion",
    "Counts",
    "Curve",
    "Mean",
    "Metric",
    "MetricSpecError",
    "Outcomes",
    "QueryMetric",
    "Ranking",
    "Result",
    "RowLoss",
    "Rows",
    "Setting",
    "Spec",
    "Variance",
}
READING = "--encoding --separator --decimal --na --sheet --skip-footer"
TABLES = "--labels --labels-option --history --history-option"
TUNING = "--threshold --tune-on --tune-on-option"
COMMANDS = {
    "run": "spec data --model --baseline --unpaired --experiment --run-name --prefix --tracking-uri --no-log --output "
    f"--format --plugin {READING} {TABLES} --column {TUNING} --step",
    "compare": "candidate references... --output --format --tracking-uri --plugin --by --unpaired",
    "rank": "spec data models... --by --baseline --experiment --tracking-uri --no-log --output --format --plugin "
    f"{READING} {TABLES} {TUNING}",
    "audit": f"spec --experiment --by --data --format --tracking-uri --plugin {READING}",
    "log": "folder --experiment --run-name --tracking-uri --plugin",
    "init": f"data --task --target --prediction --score {READING}",
    "check": f"specs... --data --plugin {READING} {TABLES}",
    "list": "--task --plugin",
    "schema": "--plugin",
}


def signature(function):
    """Names, order, kinds and defaults, without the annotations."""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters]))


def test_the_package_exports_these_names_and_no_others():
    assert set(ms.__all__) == {name for name in CALLS if "." not in name} | ERRORS | CLASSES | {"hookimpl"}
    assert all(inspect.isclass(getattr(ms, name)) for name in CLASSES)
    assert all(issubclass(getattr(ms, name), ms.MetricSpecError) for name in ERRORS)


@pytest.mark.parametrize("name", CALLS)
def test_signatures(name):
    owner, _, attribute = name.rpartition(".")
    owner = {"": ms, "testing": testing}.get(owner) or getattr(ms, owner)
    assert signature(getattr(owner, attribute)) == CALLS[name]


def test_a_result_has_the_documented_keys():
    gates = [{"metric": "mae", "at_most": 2, "judge": "point"}]
    spec = {"task": "regression", "metrics": ["mae"], "gates": gates, "artifacts": []}
    result = ms.compute(spec, {"target": [1, 2], "prediction": [2, 3]})
    assert (result.metrics, result.verdict, result.run_id) == ({"mae": 1}, "pass", None)
    stored = result.to_dict()
    for found, documented in [
        (stored, "format run_id spec data metrics values gates verdict warnings notices"),
        (stored["spec"], "name fingerprint definition"),
        (stored["data"], "rows dropped fingerprint"),
        (stored["values"][0], "metric slice_name slice rows value low high reason baseline delta delta_low delta_high"),
        (stored["gates"][0], "metric slice_name slice rule bound low high verdict reason"),
    ]:
        assert set(documented.split()) <= set(found)


def test_hooks():
    hooks = {name for name in dir(hookspecs) if name.startswith("metricspec_")}
    assert hooks == {"metricspec_metrics", "metricspec_artifacts", "metricspec_specs"}
    assert hookspecs.GROUP == "mlflow_metricspec"


def test_commands_and_their_options():
    def spelled(parameter):
        return " ".join(parameter.opts) + ("..." if parameter.nargs == -1 else "")

    context = click.Context(main)
    found = {name: main.get_command(context, name).params for name in main.list_commands(context)}
    assert {name: " ".join(map(spelled, parameters)) for name, parameters in found.items()} == COMMANDS

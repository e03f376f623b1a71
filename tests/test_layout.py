"""The rules of docs/architecture.md that the import contracts cannot hold."""

import ast
import re

from spec_helpers import ROOT

from mlflow_metricspec.plugins import registry

PACKAGE = ROOT / "mlflow_metricspec"
TREES = {path.relative_to(PACKAGE): ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")}


def nodes(kind, leave_out=()):
    for path, tree in TREES.items():
        if not path.as_posix().startswith(leave_out):
            yield from ((path, node) for node in ast.walk(tree) if isinstance(node, kind))


def test_no_code_outside_the_tasks_holds_a_tasks_name():
    """LightGBM has objectives of the same names, and MLflow a type of column."""
    names = set(registry.tasks())
    assert [
        (path, node.lineno)
        for path, node in nodes(ast.Constant, ("tasks/", "models/estimators.py", "table/outline.py"))
        if node.value in names
    ] == []


def test_only_compat_uses_private_names_of_other_packages():
    ours = {node.attr for _, node in nodes(ast.Attribute) if isinstance(node.ctx, ast.Store)}
    ours |= {node.name for _, node in nodes(ast.FunctionDef, "tracking/compat.py")}
    ours |= {node.id for _, node in nodes(ast.Name) if isinstance(node.ctx, ast.Store)}
    private = [
        (path, node.attr) for path, node in nodes(ast.Attribute, "tracking/compat.py") if re.match("_[^_]", node.attr)
    ]
    assert private
    assert [(path, name) for path, name in private if name not in ours] == []


def test_the_tests_mirror_the_packages():
    packages = {path.parts[0] for path in TREES if len(path.parts) > 1} - {"evaluating"}
    assert {name for name in packages if not any((ROOT / "tests" / name).glob("test_*.py"))} == set()

"""Checks the rules of docs/architecture.md that the import contracts in pyproject.toml cannot express."""

import ast
import re

from spec_helpers import ROOT

from mlflow_metricspec.plugins import registry

PACKAGE = ROOT / "mlflow_metricspec"
SYNTAX_TREES = {path.relative_to(PACKAGE): ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")}


def find_nodes(node_class, excluded_paths=()):
    """Yield (path, node) for each syntax node of this class in the package, outside the excluded files and folders."""
    for path, tree in SYNTAX_TREES.items():
        if not path.as_posix().startswith(excluded_paths):
            yield from ((path, node) for node in ast.walk(tree) if isinstance(node, node_class))


def test_no_code_outside_the_tasks_folder_names_a_task():
    """Two files are exempt, since LightGBM has objectives with the same names as tasks, and MLflow a column type."""
    task_names = set(registry.get_tasks())
    assert [
        (path, node.lineno)
        for path, node in find_nodes(ast.Constant, ("tasks/", "models/estimators.py", "table/outline.py"))
        if node.value in task_names
    ] == []


def test_only_compat_uses_private_names_of_other_packages():
    defined_names = {node.attr for _, node in find_nodes(ast.Attribute) if isinstance(node.ctx, ast.Store)}
    defined_names |= {node.name for _, node in find_nodes(ast.FunctionDef, "tracking/compat.py")}
    defined_names |= {node.id for _, node in find_nodes(ast.Name) if isinstance(node.ctx, ast.Store)}
    defined_names.add("_replace")  # a public method of every named tuple
    private_uses = [
        (path, node.attr)
        for path, node in find_nodes(ast.Attribute, "tracking/compat.py")
        if re.match("_[^_]", node.attr)
    ]
    assert private_uses
    assert [(path, name) for path, name in private_uses if name not in defined_names] == []


def test_every_package_has_a_folder_of_tests():
    packages = {path.parts[0] for path in SYNTAX_TREES if len(path.parts) > 1} - {"evaluating"}
    assert {name for name in packages if not any((ROOT / "tests" / name).glob("test_*.py"))} == set()


def test_every_path_that_the_architecture_page_names_exists():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    paths = set(re.findall(r"`(\w+/[\w/]*(?:\.(?:py|json|yaml))?)`", page)) - {"specs/NAME.yaml"}
    assert len(paths) > 30
    assert [path for path in paths if not ((ROOT / path).exists() or (PACKAGE / path).exists())] == []

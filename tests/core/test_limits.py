"""The limits: as documented, and refused clearly in little memory and time."""

import re
import sys

import numpy as np
import pandas as pd
import pytest
from spec_helpers import ROOT, python

import mlflow_metricspec as ms
from mlflow_metricspec.core import limits

capped = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

# Ends the process past 30 s of CPU time, or 400 MB more than it holds after an ordinary evaluation.
CAP = """
    import resource, sys
    import mlflow_metricspec as ms

    def cap():
        held = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (held + (400 << 20),) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    def tell(action, *arguments):
        try:
            action(*arguments)
            print("accepted")
        except ms.MetricSpecError as error:
            print(repr(str(error)))
"""


def assert_told(done, wanted):
    assert done.returncode == 0, done.stderr
    for line, words in zip(done.stdout.splitlines(), wanted, strict=True):
        assert words in line


def test_the_page_states_every_limit():
    page = (ROOT / "docs" / "limits.md").read_text("utf-8")
    stated = {name: int(n.replace(",", "")) for n, name in re.findall(r"\| ([\d,]+) \|.*\| `(\w+)` \|$", page, re.M)}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}


HEAD = "task: multiclass\nmetrics: [f1]\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(15))
SPECS = [
    ("#" * (limits.SPEC_BYTES + 1), "1,000,000 bytes"),
    ("a: " + "[" * 400_000, "20 levels"),
    ("- " * 400_000, "20 levels"),
    (BOMB, "100,000 values"),
    ("a: &a [*a]", "no finished anchor"),
    ("threshold: " + "9" * 500_000, "finite"),
    ("threshold: 0x" + "f" * 500_000, "too large"),
    (HEAD + f"classes: {list(range(limits.CLASSES + 1))}", "50000 items"),
    (HEAD + f"intervals: {{resamples: {limits.RESAMPLES + 1}}}", "at most 10,000"),
    (HEAD + f"slices: {{a: {{bins: {list(range(limits.SLICE_VALUES))}}}}}", "1,000 values"),
    (HEAD + "artifacts: {roc: {thresholds: {step: 1e-300}}}", "10,001 points"),
    (HEAD + "".join(f"key{n}: 1\n" for n in range(3000)), "Stopped after the first 200"),
    ("extends: link0.yaml", "more than 20 specs deep"),
]


@capped
def test_a_spec_past_a_limit(tmp_path):
    for step in range(limits.EXTENDS_DEPTH + 1):
        (tmp_path / f"link{step}.yaml").write_text(f"extends: link{step + 1}.yaml")
    files = [tmp_path / f"{index}.yaml" for index in range(len(SPECS))]
    for file, (text, _) in zip(files, SPECS, strict=True):
        file.write_text(text)
    code = """
    ms.load_spec("builtin:binary")
    cap()
    endless = {}
    endless["metrics"] = endless
    for spec in [*sys.argv[1:], endless]:
        tell(ms.load_spec, spec)
    """
    assert_told(python(CAP + code, *files), [*(words for _, words in SPECS), "20 levels"])


BINARY = "task: binary\nmetrics: [roc_auc, f1]\nintervals: {}\n"
MULTICLASS = "task: multiclass\nmetrics: [f1]\nintervals: {}\n"
DATA = [
    (BINARY + "slices: [user]", "more than 1,000 values, which is the limit. Is 'user' an id"),
    (BINARY + "slices: [price]", "give numbers `bins`"),
    (BINARY + "slices: {both: {columns: [shop, day]}}", "'both' has more than 1,000 values"),
    (BINARY + "columns: {target: price}", "For a numeric target, use `task: regression`"),
    (MULTICLASS + "columns: {target: price, prediction: score}", "For a numeric target, use `task: regression`"),
    (MULTICLASS + "columns: {target: user, prediction: shop}", "up to 50,000 classes"),
    (MULTICLASS + "columns: {target: user, score: {0: score, 1: price}}", "with scores, which has up to 1,000 classes"),
    (MULTICLASS + "columns: {target: product, prediction: shop}", "up to 50,000 classes"),
]


@capped
@pytest.mark.parametrize("form", ["in memory", "streamed"])
def test_data_past_a_limit(tmp_path, form):
    row = np.arange(200_000)
    random = np.random.default_rng(0)
    table = pd.DataFrame({"target": row % 2, "score": random.random(len(row)), "price": random.normal(size=len(row))})
    table = table.assign(user=row, shop=row % 500, day=row // 500, product=row % (limits.CLASSES + 1))
    table.to_parquet(tmp_path / "data.parquet")
    for index, text in enumerate([BINARY, *(text for text, _ in DATA)]):
        (tmp_path / f"{index}.yaml").write_text(text)
    code = """
    import pandas as pd

    data = pd.read_parquet("data.parquet") if sys.argv[1] == "in memory" else "data.parquet"
    ms.compute("0.yaml", data)
    cap()
    for index in range(int(sys.argv[2])):
        tell(ms.compute, f"{index + 1}.yaml", data)
    """
    assert_told(python(CAP + code, form, len(DATA), cwd=tmp_path), [words for _, words in DATA])


@capped
def test_a_line_without_an_end(tmp_path):
    code = """
    import gzip

    spec = {"task": "regression", "metrics": ["mae"], "artifacts": []}
    with gzip.open("endless.csv.gz", "wb", compresslevel=1) as file:
        file.write(b"target,prediction\\n1,2\\n")
        for _ in range(500):
            file.write(b"1" * 1_000_000)
    open("plain.csv", "w").write("target,prediction\\n1,2\\n")
    ms.compute(spec, "plain.csv")
    cap()
    tell(ms.compute, spec, "endless.csv.gz")
    """
    assert_told(python(CAP + code, cwd=tmp_path), ["a line of more than 16,000,000 characters"])


def test_a_user_id_within_the_limit_is_pointed_out():
    data = {"target": [0, 1] * 150, "score": [0.2, 0.7] * 150, "user": range(300)}
    result = ms.compute({"task": "binary", "metrics": ["accuracy"], "slices": ["user"], "artifacts": []}, data)
    assert any("'user'" in warning and "Is it an id?" in warning for warning in result.warnings)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("rows", [100, 5000])
def test_a_regression_target_with_a_model_is_called_what_it_is(task, rows):
    x = np.random.default_rng(0).normal(size=rows)
    with pytest.raises(ms.DataError, match="task: regression"):
        ms.compute({"task": task, "metrics": ["accuracy"]}, {"x": x, "target": 2 * x}, model=lambda table: table["x"])

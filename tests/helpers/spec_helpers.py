"""What the tests of specs, plugins and the authoring commands share."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import mlflow_metricspec as ms

ROOT = Path(__file__).parents[2]
FORMAT_1 = ROOT / "tests" / "fixtures" / "format1" / "spec.yaml"


def write(folder, text, name="spec.yaml"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
    return path


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


def refusal(spec):
    with pytest.raises(ms.SpecError) as caught:
        ms.load_spec(spec)
    return str(caught.value)


def python(code, *arguments, **options):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)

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
    """Write the dedented text to the file `name` in `folder`, and return its path."""
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), "utf-8")
    return path


def code_blocks(page, language):
    """Return the text of each fenced block in this language. `page` is a path from the repository's root."""
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


def refusal(spec):
    """Return the message of the `SpecError` that loading this spec must raise."""
    with pytest.raises(ms.SpecError) as caught:
        ms.load_spec(spec)
    return str(caught.value)


def python(code, *arguments, **options):
    """Run the dedented code in a new interpreter, and return the `CompletedProcess` with its output as text."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)

"""metricspec.html, the same page for several runs, and the table that a notebook shows."""

import base64
import struct
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..analysis.gates import verdict_sentence
from ..charts.wording import counted, visible
from ..core.result import Result
from ..spec import to_yaml
from . import tables
from .drawing import pictures
from .slider import slider

_MOST_GATES = 8  # the others are folded away
_MOST_SLICE_ROWS = 100


def comparison_page(judged: Sequence[Result], candidate: str) -> str:
    return page(judged, pictures(judged), candidate)


def page(judged: Sequence[Result], drawn: Mapping[str, bytes], candidate: str = "") -> str:
    """`judged` is the candidate, alone or judged against each baseline; `drawn` holds its charts as PNG."""
    result = judged[0]
    return _render(
        "page.html",
        judged,
        candidate=candidate,
        verdict=tables.worst_verdict(judged),
        metrics=tables.runs_table(judged) if len(judged) > 1 else tables.metrics_table(result),
        slices=[(one, tables.slice_tables(one, _MOST_SLICE_ROWS)) for one in judged],
        slider=slider(result),
        pictures=[_picture(name, png) for name, png in drawn.items()],
        undrawn=[name for name in result.charts if name not in drawn],
        spec=to_yaml(result.spec.definition),
    )


def notebook_table(result: Result) -> str:
    slices, _ = tables.slice_tables_in_brief(result, 30)
    return _render("notebook.html", [result], metrics=tables.metrics_table(result), slices=slices)


def _picture(name: str, png: bytes) -> dict[str, Any]:
    width, height = struct.unpack(">II", png[16:24])
    return {"name": name, "width": width, "height": height, "data": base64.b64encode(png).decode()}


def _render(template: str, judged: Sequence[Result], **parts: Any) -> str:
    warnings = list(dict.fromkeys(warning for one in judged for warning in one.warnings))
    found = _environment().get_template(template)
    return found.render(judged=judged, result=judged[0], warnings=warnings, **parts)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["visible"] = visible
    environment.globals |= {
        "tables": tables,
        "counted": counted,
        "verdict_sentence": verdict_sentence,
        "most_gates": _MOST_GATES,
    }
    return environment

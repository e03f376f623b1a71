"""How results and rankings show themselves in a notebook.

`Result` belongs to a lower layer. It imports this module, and no other of the report, when it is asked to show itself.
"""

from ..analysis.leaderboard import Leaderboard
from ..charts.style import Figure
from ..result.model import Result
from .board import make_board_section
from .document import Document
from .drawing import draw_figures
from .html import render_notebook_output
from .inputs import Subject
from .reports import NOTEBOOK, build_document


class Board(Leaderboard):
    """A ranking of several models by one metric, as `rank` returns it. A notebook shows it as a table.

    The public attributes are `by`, `best` and `tied`. The public methods are `to_frame` and `to_dict`.
    """

    def _repr_html_(self) -> str:
        return render_notebook_output(Document(sections=[make_board_section(self, NOTEBOOK)]))


def render_result(result: Result) -> str:
    """Return the HTML that a notebook shows for a result: its verdict, metrics, slices and warnings."""
    return render_notebook_output(build_document(Subject([result]), NOTEBOOK))


def make_figures(result: Result) -> dict[str, Figure]:
    """Return the result's charts as matplotlib figures, by name, except those whose plugin is not installed."""
    return dict(draw_figures([result]))

"""A result for people: terminal, Markdown, notebook, pictures and the page."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .drawing import figures as figures
    from .files import file_names as file_names
    from .files import write_files as write_files
    from .page import comparison_page as comparison_page
    from .page import notebook_table as notebook_table
    from .summary import comparison_markdown as comparison_markdown
    from .summary import markdown as markdown
    from .terminal import print_comparison as print_comparison
    from .terminal import print_table as print_table
    from .text import markdown_text as markdown_text
    from .text import terminal_text as terminal_text

# Names load on first use, so that printing a table does not import matplotlib.
_EXPORTS = {
    "drawing": ["figures"],
    "files": ["file_names", "write_files"],
    "page": ["comparison_page", "notebook_table"],
    "summary": ["comparison_markdown", "markdown"],
    "terminal": ["print_comparison", "print_table"],
    "text": ["markdown_text", "terminal_text"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)

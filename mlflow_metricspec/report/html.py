"""Renders a `Document` as HTML: as a whole page, or as the output of a notebook's cell.

The markup is in `templates/`, where `blocks.html` has a macro for each kind of block. Jinja escapes every value.
"""

import base64
import struct
from collections.abc import Callable
from functools import cache
from typing import get_args

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..charts.wording import escape_control_characters
from .bidi import is_one_name, isolate_in_html
from .document import Block, Document, Paragraph

_PNG_SIZE_BYTES = slice(16, 24)  # where a PNG file's header has the width and the height


def render_page(document: Document) -> str:
    """Return the document as one HTML file that holds its own styles and pictures, and makes no network requests."""
    return _get_environment().get_template("page.html").render(document=document)


def render_notebook_output(document: Document) -> str:
    """Return the document as a fragment of HTML, whose styles do not affect the notebook around it."""
    return _get_environment().get_template("notebook.html").render(document=document)


def render_header_line(paragraph: Paragraph) -> str:
    """Return one paragraph of a document's introduction, exactly as the whole page has it."""
    return _get_environment().get_template("header_line.html").render(paragraph=paragraph)


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["plain"] = escape_control_characters
    environment.filters["isolated"] = isolate_in_html
    environment.filters["visible"] = _render_text
    environment.filters["name"] = _render_name
    environment.filters["base64"] = _encode_base64
    environment.filters["png_size"] = _read_png_size
    for block_class in get_args(Block):  # so that a template can ask `block is Table`
        environment.tests[block_class.__name__] = _make_instance_test(block_class)
    return environment


def _render_text(text: str) -> Markup:
    """Return running text, with its control characters spelled out and its right-to-left words set apart."""
    return isolate_in_html(escape_control_characters(text))


def _render_name(text: str) -> Markup:
    """Return a label in its own direction. One that joins several names keeps them in order from left to right."""
    content = escape_control_characters(text) if is_one_name(text) else _render_text(text)
    return Markup("<bdi>{}</bdi>").format(content)


def _make_instance_test(block_class: type) -> Callable[[object], bool]:
    return lambda block: isinstance(block, block_class)


def _encode_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _read_png_size(png: bytes) -> tuple[int, int]:
    """Return a picture's width and height in pixels."""
    width, height = struct.unpack(">II", png[_PNG_SIZE_BYTES])
    return width, height

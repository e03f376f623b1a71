"""Reads a spec file into a tree of `SpecNode`s, and writes plain data as YAML.

A `SpecNode` is a value that remembers its file, its line and how it was typed, so that messages can point at it. To
keep those, ruamel.yaml only parses the text into events (a scalar, the start of a mapping, and so on), and the values
are built here, under YAML 1.2's core schema. Reading forgives what editors and web pages do to a file: other encodings,
line endings and no-break spaces.

What is written reads back the same under YAML 1.2 and under YAML 1.1, which PyYAML follows.
"""

import io
import logging
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from ..core import limits
from ..core.errors import quote_value
from ..core.spec_nodes import KeyPath, SpecNode, SpecProblems

_log = logging.getLogger(__name__)

_TAG_PREFIX = "tag:yaml.org,2002:"
"""What the `!!` of a tag such as `!!str` stands for."""
_TEXT_TAG = f"{_TAG_PREFIX}str"
_FLOAT_TAG = f"{_TAG_PREFIX}float"

_SCALAR_FORMS: list[tuple[re.Pattern[str], Callable[[str], Any]]] = [
    (re.compile(r"|~|null|Null|NULL"), lambda _: None),
    (re.compile(r"true|True|TRUE|false|False|FALSE"), lambda text: text.lower() == "true"),
    (re.compile(r"[-+]?[0-9]{1,300}"), int),
    (re.compile(r"0o[0-7]+|0x[0-9a-fA-F]+"), lambda text: int(text, 0)),
    (re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"), float),
    (re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)"), lambda text: float(text.replace(".", ""))),
]
"""YAML 1.2's core schema: each form of unquoted text that is not a string, with the function that converts it."""

# Only one Latin code page is tried, since a spec has too few accented letters to tell one from another.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251")
_CURLY_QUOTES = "“”„‘’‚«"
_UNICODE_SPACES = "\xa0\u2002\u2003\u2007\u2009\u202f\u3000"
"""The no-break space and its relatives, with which web pages keep their layout. YAML does not take them as spaces."""
_QUOTED_TEXT_OR_SPACES = re.compile(rf"""(?<!\w)(?:"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?)|([ \t{_UNICODE_SPACES}]+)""")
"""Matches quoted text, so that it is skipped, or else a run of spaces and tabs, which is group 1."""
_MAX_CAUSE_LENGTH = 300

_UNQUOTED_TEXT = re.compile(r"[^\W\d][\w.-]*( [\w.-]+)*|[0-9.]+%", re.ASCII)
"""Matches the text that is written without quotes: ASCII words, or a percentage.

Other letters stand in double quotes, where the escapes printed by a terminal that lacks them still read back right.
"""
_YAML_KEYWORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
"""The words that YAML 1.1 does not read as text."""
_UNLIMITED_WIDTH = 1 << 30


# Reading


def read_spec_file(path: Path, label: str, problems: SpecProblems) -> SpecNode:
    """Return the root of the file's one YAML document.

    `label` names the file in messages. Faults are added to `problems`, which raises a SpecError at once for one that
    ends the reading. Raises OSError if the file cannot be opened.
    """
    with path.open("rb") as file:
        content = file.read(limits.SPEC_BYTES + 1)
    text = _normalize_whitespace(_decode(content, label, problems))
    return _YamlReader(text, label, problems).read_document()


def parse_yaml_scalar(text: str) -> Any:
    """Return what unquoted text means in YAML 1.2: None, a bool, a number, or else the text itself."""
    for pattern, convert in _SCALAR_FORMS:
        if pattern.fullmatch(text):
            return convert(text)
    return text


def _decode(content: bytes, label: str, problems: SpecProblems) -> str:
    import chardet

    file_node = SpecNode(None, file=label)
    if len(content) > limits.SPEC_BYTES:
        problems.add_and_raise(file_node, f"a spec may have up to {limits.SPEC_BYTES:,} bytes. Is this a data file?")
    detected = chardet.detect(content, max_bytes=limits.SPEC_BYTES, include_encodings=_ENCODINGS)
    encoding = detected["encoding"] or "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeError:
        problems.add_and_raise(file_node, "this is not a text file in a known encoding. Save the spec as UTF-8.")
    if not encoding.lower().startswith(("ascii", "utf")):
        _log.warning("%s is not UTF-8, and was read as %s. Save it as UTF-8 to be sure.", label, encoding)
    return text


def _normalize_whitespace(text: str) -> str:
    """Return the text without a byte order mark or a common indent, and with plain line endings and spaces."""
    text = re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))
    return textwrap.dedent(_QUOTED_TEXT_OR_SPACES.sub(_replace_layout_spaces, text))


def _replace_layout_spaces(match: re.Match[str]) -> str:
    """Return plain spaces for a run that is layout. Spaces in quotes or between two words are the user's text."""
    spaces = match[1]
    # At either end of the file, the neighbouring character is "", which is `in` every string.
    before = match.string[match.start() - 1 : match.start()]
    after = match.string[match.end() : match.end() + 1]
    is_layout = before in "\n:,-[{" or after in "\n#]}"
    if not spaces or not is_layout:
        return match[0]
    if before in "\n":
        # A tab that indents has no known width, so it is left for the parser to refuse.
        return re.sub(f"[{_UNICODE_SPACES}]", " ", spaces)
    return " " * len(spaces)


class _YamlReader:
    """Builds nodes from the parser's stream of events, by recursive descent.

    A method that reads a value gets the value's first event, and takes the rest of its events from the stream. `keys`
    is always the path from the root to the value.
    """

    def __init__(self, text: str, label: str, problems: SpecProblems) -> None:
        self._text = text
        self._label = label
        self._problems = problems
        self._node_by_anchor: dict[str, SpecNode] = {}
        self._events = self._parse_events()

    def read_document(self) -> SpecNode:
        """Return the root of the one document that is not empty, or an empty node if there is none."""
        root = SpecNode(None, file=self._label)
        for event in self._events:
            if _get_event_type(event) != "DocumentStartEvent":
                continue
            start = self._create_node((), event)
            if event.version not in (None, (1, 2)):
                self._problems.add_and_raise(start, "a spec is YAML 1.2. Remove the %YAML line.")
            document = self._read_value(next(self._events), ())
            if document.value is None:
                continue
            if root.value is not None:
                self._problems.add_and_raise(start, "a second YAML document starts here. A file holds one spec.")
            root = document
        return root

    def _parse_events(self) -> Iterator[Any]:
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

        try:
            yield from YAML(typ="safe", pure=True).parse(self._text)
        # A bad escape or directive gets past the parser's own checks, and raises one of the other three.
        except (YAMLError, ValueError, OverflowError, AssertionError) as error:
            self._raise_syntax_error(error)

    def _raise_syntax_error(self, error: Any) -> NoReturn:
        """Raise a SpecError with the parser's message and line, and a hint if the cause is a common one."""
        # The parser may mark where the construct began (the context), and where it went wrong (the problem).
        marks = [getattr(error, name, None) for name in ("context_mark", "problem_mark")]
        line_numbers = [mark.line + 1 for mark in marks if mark]
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        if hasattr(error, "position"):  # a forbidden character, of which only the offset is known
            line_numbers = [self._text.count("\n", 0, error.position) + 1]
        elif len(set(line_numbers)) == 2:
            cause += f" ({error.context} from line {line_numbers[0]})"

        marked_lines = [line for number, line in enumerate(self._text.split("\n"), 1) if number in line_numbers]
        if any(re.match(r" *\t", line) for line in marked_lines):
            cause = "it is indented with a tab. Use spaces"
        elif any(quote in line for line in marked_lines for quote in _CURLY_QUOTES):
            cause += '. Replace the curly quotes with straight ones (")'
        elif "mapping values are not allowed" in cause or "expected ':'" in cause:
            cause += ". Check the indentation, put a space after each key's colon, and quote text with ': ' in it"
        line_node = SpecNode(None, (), self._label, line_numbers[-1] if line_numbers else None)
        self._problems.add_and_raise(line_node, f"this is not valid YAML: {cause[:_MAX_CAUSE_LENGTH]}.")

    def _create_node(self, keys: KeyPath, event: Any) -> SpecNode:
        """Return an empty node at the event's line."""
        return SpecNode(None, keys, self._label, event.start_mark.line + 1)

    def _read_value(self, event: Any, keys: KeyPath) -> SpecNode:
        event_type = _get_event_type(event)
        node = self._create_node(keys, event)
        if event_type == "AliasEvent":
            if event.anchor not in self._node_by_anchor:
                self._problems.add_and_raise(
                    node, f"the alias {quote_value(event.anchor)} has no finished anchor before it."
                )
            copy = self._copy_node(self._node_by_anchor[event.anchor], keys)
            copy.line = node.line
            return copy

        is_tagged_as_text = event_type == "ScalarEvent" and event.tag == _TEXT_TAG
        if event.tag and not is_tagged_as_text:
            tag = event.tag.replace(_TAG_PREFIX, "!!")
            self._problems.add_and_raise(node, f"the YAML tag {quote_value(tag)} is not allowed. A spec is plain data.")
        if event_type == "ScalarEvent":
            if event.style or is_tagged_as_text:  # a style means quotes or a block, which are always text
                node.value = event.value
            else:
                node.raw_text = event.value
                node.value = parse_yaml_scalar(event.value)
        self._problems.check_new_node(node)  # enforces the limits on size and depth, before any children are read
        if node.raw_text and node.raw_text[0] in _CURLY_QUOTES and keys != ("description",):
            self._problems.reject(node, f'{quote_value(node.raw_text)} has curly quotes. Use straight ones (").')

        if event_type == "SequenceStartEvent":
            item_events = enumerate(self._iterate_children())
            node.value = [self._read_value(item_event, (*keys, [index])) for index, item_event in item_events]
        elif event_type == "MappingStartEvent":
            node.value = self._read_mapping(keys)
        if event.anchor:
            self._node_by_anchor[event.anchor] = node
        return node

    def _iterate_children(self) -> Iterator[Any]:
        """Yield the first event of each item or key of the open collection. The caller reads the rest of each."""
        for event in self._events:
            if _get_event_type(event).endswith("EndEvent"):
                return
            yield event

    def _read_mapping(self, keys: KeyPath) -> dict[Any, SpecNode]:
        entries: dict[Any, SpecNode] = {}
        merged_entries: dict[Any, SpecNode] = {}  # from the merge key `<<`, which the mapping's own entries override
        for key_event in self._iterate_children():
            key = self._read_key(key_event, keys)
            node = self._read_value(next(self._events), (*keys, key.value))
            node.line = key.line
            node.raw_key = key.raw_text
            if key.raw_text == "<<":
                for source in node.items or [node]:
                    if not isinstance(source.value, dict):
                        self._problems.add(key, f"'<<' merges mappings, not {source.value_description}.")
                    for name, item in source.entries.items():
                        merged_entries.setdefault(name, self._copy_node(item, (*keys, name)))
            elif key.value in entries:
                first_line = entries[key.value].line
                self._problems.add(key, f"duplicate key {quote_value(key.value)}, first stated on line {first_line}.")
            elif not key.is_reported:
                entries[key.value] = node
        return merged_entries | entries

    def _read_key(self, event: Any, keys: KeyPath) -> SpecNode:
        may_be_scalar = _get_event_type(event) in ("ScalarEvent", "AliasEvent")
        key = self._read_value(event, keys) if may_be_scalar else None
        if key is None or isinstance(key.value, dict | list):
            # YAML reads `{{ name }}` as a mapping whose key is a mapping.
            self._problems.add_and_raise(
                self._create_node(keys, event), "a key must be a name. A spec has no {{ templates }}."
            )
        return key

    def _copy_node(self, node: SpecNode, keys: KeyPath) -> SpecNode:
        """Return a deep copy at another path. Copies count towards the limits, so aliases cannot blow a spec up."""
        copy = SpecNode(node.value, keys, node.file, node.line, node.raw_text, node.raw_key, node.is_reported)
        self._problems.check_new_node(copy)
        if isinstance(node.value, dict):
            copy.value = {key: self._copy_node(item, (*keys, key)) for key, item in node.value.items()}
        elif isinstance(node.value, list):
            copy.value = [self._copy_node(item, (*keys, [index])) for index, item in enumerate(node.value)]
        return copy


def _get_event_type(event: Any) -> str:
    """Return the name of the event's class. The classes themselves are not imported, so that ruamel loads late."""
    return type(event).__name__


# Writing


def to_yaml(definition: Mapping[str, Any]) -> str:
    """Return JSON data, such as a `Spec.definition`, as the text of a YAML file."""
    return _dump(dict(definition), flow_style=None)


def to_inline_yaml(value: Any) -> str:
    """Return a value as the YAML that would stand after a key, on one line, such as `{bins: [30, 50]}`."""
    return _dump({"key": value}, flow_style=True).strip().removeprefix("{key: ").removesuffix("}")


def _dump(data: Any, flow_style: bool | None) -> str:
    """Return the data as YAML. `flow_style` True puts every collection in brackets, and None only the innermost."""
    from ruamel.yaml import YAML
    from ruamel.yaml.representer import SafeRepresenter

    class Representer(SafeRepresenter):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    Representer.add_representer(str, _represent_text)
    Representer.add_representer(float, _represent_float)
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = Representer
    yaml.default_flow_style = flow_style
    yaml.width = _UNLIMITED_WIDTH
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.indent(mapping=2, sequence=4, offset=2)
    stream = io.StringIO()
    yaml.dump(data, stream)
    return stream.getvalue()


def _represent_text(representer: Any, text: str) -> Any:
    needs_quotes = not _UNQUOTED_TEXT.fullmatch(text) or text.lower() in _YAML_KEYWORDS
    return representer.represent_scalar(_TEXT_TAG, text, style='"' if needs_quotes else None)


def _represent_float(representer: Any, number: float) -> Any:
    text = repr(number)
    if "." not in text:  # YAML 1.1 reads 1e-07 as text, and 1.0e-07 as a number
        text = text.replace("e", ".0e")
    return representer.represent_scalar(_FLOAT_TAG, text)

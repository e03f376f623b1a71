"""A spec file as nodes. ruamel.yaml parses; the values are built here, under YAML 1.2's core schema."""

import logging
import re
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..core import limits
from ..core.errors import quoted
from ..core.spec_nodes import Keys, Node, Problems

_log = logging.getLogger(__name__)

_SCALARS: list[tuple[re.Pattern[str], Callable[[str], Any]]] = [
    (re.compile(r"|~|null|Null|NULL"), lambda _: None),
    (re.compile(r"true|True|TRUE|false|False|FALSE"), lambda text: text.lower() == "true"),
    (re.compile(r"[-+]?[0-9]{1,300}"), int),
    (re.compile(r"0o[0-7]+|0x[0-9a-fA-F]+"), lambda text: int(text, 0)),
    (re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"), float),
    (re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)"), lambda text: float(text.replace(".", ""))),
]
# A spec has too few accented letters to tell one Latin code page from another.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251")
_CURLY_QUOTES = "“”„‘’‚«"
_WIDE_SPACES = "\xa0\u2002\u2003\u2007\u2009\u202f\u3000"
# Web pages keep their layout with no-break spaces. Those in quotes or between two words are the user's text.
_QUOTED_OR_SPACES = re.compile(rf"""(?<!\w)(?:"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?)|([ \t{_WIDE_SPACES}]+)""")


def read_file(path: Path, label: str, problems: Problems) -> Node:
    """The file's one document. `label` names the file in messages. Raises OSError if it cannot be opened."""
    import chardet

    with path.open("rb") as file:
        content = file.read(limits.SPEC_BYTES + 1)
    whole = Node(None, file=label)
    if len(content) > limits.SPEC_BYTES:
        problems.stop(whole, f"a spec may have up to {limits.SPEC_BYTES:,} bytes. Is this a data file?")
    encoding = chardet.detect(content, max_bytes=limits.SPEC_BYTES, include_encodings=_ENCODINGS)["encoding"]
    encoding = encoding or "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeError:
        problems.stop(whole, "this is not a text file in a known encoding. Save the spec as UTF-8.")
    if not encoding.lower().startswith(("ascii", "utf")):
        _log.warning("%s is not UTF-8, and was read as %s. Save it as UTF-8 to be sure.", label, encoding)
    return _YamlReader(_tidied(text), label, problems).document()


def _tidied(text: str) -> str:
    def spaces(match: re.Match[str]) -> str:
        before, after = text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1]
        if not match[1] or not (before in "\n:,-[{" or after in "\n#]}"):
            return match[0]
        # A tab that indents has no width, so it is left for the parser to refuse.
        return re.sub(f"[{_WIDE_SPACES}]" if before in "\n" else ".", " ", match[1])

    text = re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))
    return textwrap.dedent(_QUOTED_OR_SPACES.sub(spaces, text))


def scalar(text: str) -> Any:
    """What unquoted text means."""
    return next((convert(text) for pattern, convert in _SCALARS if pattern.fullmatch(text)), text)


class _YamlReader:
    def __init__(self, text: str, label: str, problems: Problems) -> None:
        self._text, self._label, self._problems = text, label, problems
        self._anchors: dict[str, Node] = {}
        self._events = self._parse()

    def document(self) -> Node:
        root = Node(None, file=self._label)
        for kind, event in self._events:
            if kind == "DocumentStartEvent":
                start = self._node(None, (), event)
                if event.version not in (None, (1, 2)):
                    self._problems.stop(start, "a spec is YAML 1.2. Remove the %YAML line.")
                node = self._value(*next(self._events), ())
                if node.value is not None and root.value is not None:
                    self._problems.stop(start, "a second YAML document starts here. A file holds one spec.")
                root = root if node.value is None else node
        return root

    def _parse(self) -> Iterator[tuple[str, Any]]:
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

        try:
            for event in YAML(typ="safe", pure=True).parse(self._text):
                yield type(event).__name__, event
        # A bad escape or directive gets past the parser's own checks.
        except (YAMLError, ValueError, OverflowError, AssertionError) as error:
            self._syntax_error(error)

    def _syntax_error(self, error: Any) -> None:
        marks = [getattr(error, name, None) for name in ("context_mark", "problem_mark")]
        lines = [mark.line + 1 for mark in marks if mark]
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        if hasattr(error, "position"):
            lines = [self._text.count("\n", 0, error.position) + 1]
        elif len(set(lines)) == 2:
            cause += f" ({error.context} from line {lines[0]})"
        line = lines[-1] if lines else None
        around = [text for at, text in enumerate(self._text.split("\n"), 1) if at in lines]
        if any(re.match(r" *\t", text) for text in around):
            cause = "it is indented with a tab. Use spaces"
        elif any(quote in text for text in around for quote in _CURLY_QUOTES):
            cause += '. Replace the curly quotes with straight ones (")'
        elif "mapping values are not allowed" in cause or "expected ':'" in cause:
            cause += ". Check the indentation, put a space after each key's colon, and quote text with ': ' in it"
        self._problems.stop(Node(None, (), self._label, line), f"this is not valid YAML: {cause[:300]}.")

    def _node(self, value: Any, keys: Keys, event: Any) -> Node:
        return Node(value, keys, self._label, event.start_mark.line + 1)

    def _value(self, kind: str, event: Any, keys: Keys) -> Node:
        node = self._node(None, keys, event)
        if kind == "AliasEvent":
            if event.anchor not in self._anchors:
                self._problems.stop(node, f"the alias {quoted(event.anchor)} has no finished anchor before it.")
            copy = self._copy(self._anchors[event.anchor], keys)
            copy.line = node.line
            return copy
        is_text = kind == "ScalarEvent" and event.tag == "tag:yaml.org,2002:str"
        if event.tag and not is_text:
            tag = event.tag.replace("tag:yaml.org,2002:", "!!")
            self._problems.stop(node, f"the YAML tag {quoted(tag)} is not allowed. A spec is plain data.")
        if kind == "ScalarEvent":
            node.typed = None if event.style or is_text else event.value
            node.value = event.value if node.typed is None else scalar(node.typed)
        self._problems.admit(node)
        if node.typed and node.typed[0] in _CURLY_QUOTES and keys != ("description",):
            self._problems.reject(node, f'{quoted(node.typed)} has curly quotes. Use straight ones (").')
        if kind == "SequenceStartEvent":
            node.value = [self._value(*item, (*keys, [index])) for index, item in enumerate(self._inside())]
        elif kind == "MappingStartEvent":
            node.value = self._mapping(keys)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _inside(self) -> Iterator[tuple[str, Any]]:
        while not (item := next(self._events))[0].endswith("EndEvent"):
            yield item

    def _mapping(self, keys: Keys) -> dict[Any, Node]:
        entries: dict[Any, Node] = {}
        merged: dict[Any, Node] = {}
        for kind, event in self._inside():
            key = self._value(kind, event, keys) if kind in ("ScalarEvent", "AliasEvent") else None
            if key is None or isinstance(key.value, dict | list):
                self._problems.stop(
                    self._node(None, keys, event), "a key must be a name. A spec has no {{ templates }}."
                )
            node = self._value(*next(self._events), (*keys, key.value))
            node.line, node.typed_key = key.line, key.typed
            if key.typed == "<<":
                for source in node.items or [node]:
                    if not isinstance(source.value, dict):
                        self._problems.add(key, f"'<<' merges mappings, not {source.shown}.")
                    for name, item in source.entries.items():
                        merged.setdefault(name, self._copy(item, (*keys, name)))
            elif key.value in entries:
                first = entries[key.value].line
                self._problems.add(key, f"duplicate key {quoted(key.value)}, first stated on line {first}.")
            elif not key.reported:
                entries[key.value] = node
        return merged | entries

    def _copy(self, node: Node, keys: Keys) -> Node:
        copy = Node(node.value, keys, node.file, node.line, node.typed, node.typed_key, node.reported)
        self._problems.admit(copy)
        if isinstance(node.value, dict):
            copy.value = {key: self._copy(item, (*keys, key)) for key, item in node.value.items()}
        elif isinstance(node.value, list):
            copy.value = [self._copy(item, (*keys, [index])) for index, item in enumerate(node.value)]
        return copy

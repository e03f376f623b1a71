"""Plain data as YAML that reads back the same, also under YAML 1.1."""

import io
import re
from collections.abc import Mapping
from typing import Any

# Other letters stand in double quotes, where the escapes of a terminal that lacks them still read right.
_BARE = re.compile(r"[^\W\d][\w.-]*( [\w.-]+)*|[0-9.]+%", re.ASCII)
_KEYWORDS = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


def to_yaml(definition: Mapping[str, Any]) -> str:
    return _dump(dict(definition), flow=None)


def inline(value: Any) -> str:
    """A value as it would stand after a key, on one line."""
    return _dump({"key": value}, flow=True).strip().removeprefix("{key: ").removesuffix("}")


def _dump(data: Any, flow: bool | None) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.representer import SafeRepresenter

    class Representer(SafeRepresenter):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    Representer.add_representer(str, _text)
    Representer.add_representer(float, _number)
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = Representer
    yaml.default_flow_style, yaml.width = flow, 1 << 30
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(data, stream := io.StringIO())
    return stream.getvalue()


def _text(representer: Any, text: str) -> Any:
    bare = _BARE.fullmatch(text) and text.lower() not in _KEYWORDS
    return representer.represent_scalar("tag:yaml.org,2002:str", text, style=None if bare else '"')


def _number(representer: Any, number: float) -> Any:
    text = repr(number)
    return representer.represent_scalar("tag:yaml.org,2002:float", text if "." in text else text.replace("e", ".0e"))

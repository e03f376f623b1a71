"""The built-in specs: `builtin:binary` is specs/binary.yaml."""

from pathlib import Path

from .hookspecs import hookimpl

_PACKAGE = Path(__file__).parent


@hookimpl
def metricspec_specs() -> dict[str, Path]:
    # A wheel holds the folder inside the package; a checkout has it alongside.
    folder = _PACKAGE / "specs" if (_PACKAGE / "specs").is_dir() else _PACKAGE.parent / "specs"
    return {f"builtin:{file.stem}": file for file in sorted(folder.glob("*.yaml"))}

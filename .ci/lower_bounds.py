"""Print each dependency pinned to the lowest version that pyproject.toml allows, as pip constraints."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"]:
    if bounded := re.match(r"(.+)>=([^,]+)", requirement):
        print(f"{bounded[1]}=={bounded[2]}")

"""What a `Result` calls to show itself."""

from .drawing import figures
from .page import notebook_table

__all__ = ["figures", "notebook_table"]

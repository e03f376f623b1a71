"""MLflow in and out. Importing this package does not import MLflow yet."""

from .connection import connect
from .delivery import deliver, log_result, model_fields
from .destination import Destination
from .entries import headline_metrics
from .keys import check_prefix
from .links import comparison_links, how_to_open_ui, run_link
from .names import Names, names_in, names_of
from .reading import read_run
from .saved import deliver_saved
from .stores import use_store

__all__ = [
    "Destination",
    "Names",
    "check_prefix",
    "comparison_links",
    "connect",
    "deliver",
    "deliver_saved",
    "headline_metrics",
    "how_to_open_ui",
    "log_result",
    "model_fields",
    "names_in",
    "names_of",
    "read_run",
    "run_link",
    "use_store",
]

"""Every limit on input. docs/limits.md states them, and a test holds the two together."""

SPEC_BYTES = 1_000_000
SPEC_NESTING = 20
SPEC_NODES = 100_000  # counted with aliases expanded
EXTENDS_DEPTH = 20
GRID_POINTS = 10_001
CLASSES = 1_000
SLICE_VALUES = 1_000  # in one slice
RESAMPLES = 10_000
FUNCTION_ROWS = 10_000_000  # a plain function needs the rows themselves
EXACT_VALUES = 16_000_000  # scores or errors held for ranks and medians when data streams
CHECKED_IDS = 2_000_000  # searched for repeats; past it, a random share of the ids is
LINE_CHARACTERS = 16_000_000  # in one line or cell of a text file

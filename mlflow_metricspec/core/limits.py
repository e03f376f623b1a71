"""Every limit on input. docs/limits.md states them, and a test holds the two together."""

SPEC_BYTES = 1_000_000
SPEC_NESTING = 20
SPEC_NODES = 100_000  # counted with aliases expanded
EXTENDS_DEPTH = 20
GRID_POINTS = 10_001
CLASSES = 50_000
SCORED_CLASSES = 1_000  # where each row has a score for each class, or the task is multilabel
MATRIX_CLASSES = 1_000  # for what takes a number for each pair of classes
LISTED_CONFUSIONS = 10_000  # in the confusion chart of more classes than that
PAIRED_CLASSES = 500  # for a metric that is measured anew for each pair
SLICE_VALUES = 1_000  # in one slice
FOLDS = 1_000  # over all the repeats
USUAL_FOLDS = 10  # past it, they may be repeats that are numbered through
SLICED_FOLDS = 50_000  # folds times slice values
SEARCHED_COLUMNS = 1_000
SEARCHED_ROWS = 200_000  # held for `discover` to propose slices, which other rows then confirm
RESAMPLES = 10_000
FULL_RESAMPLES = 1_000_000  # values times resamples, up to which a result stores those of its slices in full
TIED_ORDERS = 1_000  # of one query, over which a plugin's ranking metric is averaged
FUNCTION_ROWS = 10_000_000  # a plain function needs the rows themselves
TUNING_ROWS = 10_000_000
TUNING_CALLS = 400_000_000  # rows times distinct scores, for a metric that is worked out anew at each threshold
EXACT_VALUES = 16_000_000  # scores or errors held for ranks and medians when data streams
CHECKED_IDS = 2_000_000  # searched for repeats; past it, a random share of the ids is
LINE_CHARACTERS = 16_000_000  # in one line or cell of a text file

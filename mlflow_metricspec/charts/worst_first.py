# FORWARD
# ruff: noqa
from .wording import DIRECTIONS as DIRECTIONS
from .wording import direction_in_words as direction_in_words
from .wording import direction_of as direction_of
from .slice_order import by_slice as by_slice
from .slice_order import the_few as the_few
from .slice_order import order_of as order_of
from .slice_order import leading as leading
from .slice_order import slice_label as slice_label
from .slice_order import undersized as undersized
from .slice_order import change as change
from .slice_order import furthest as furthest

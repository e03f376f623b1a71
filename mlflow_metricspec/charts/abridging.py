"""Fits a long name into a few letters, keeping what tells it from the other names and cutting what they share.

A name loses whole words if that is enough. Otherwise it loses *clusters*, which are what a reader takes for one letter:
a character with its accents, an Indic conjunct with its vowel sign, a flag, or a joined emoji.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import groupby

Span = tuple[int, int]
"""Where a piece of a name starts, and where it ends."""

# A word ends at a space or a separator. Signs and the punctuation of numbers stay with it, as in "-1,234.5" or "<30".
_WORD = re.compile(r"(?:[^\s/\\_|:;,.>›»-]|[,.>](?=[\d=])|(?<![^\W_])-|-(?=\d)(?<=\d-))+|(?<=\s)>(?=\s\d)")
_PATH_SEPARATOR = re.compile(r"[/\\|:>›»]")
_NUMBER = re.compile(r"-?\d[\d.,]{0,11}(?<=\d)")
# Without one of these words, a label would say the opposite.
_NEGATION = re.compile(r"no|not|non|never|without|\w+n['’]t", re.IGNORECASE)

_MAX_SMALL_WORD_LENGTH = 3
_MAX_CONTEXT_WORDS = 2  # on either side
_MAX_NEIGHBOURS = 100  # the names that begin most like one are those next to it in the alphabet
_SLACK = 3  # a label may be so many letters too wide, if that saves cutting a word that it needs

# Besides the combining marks, these continue a cluster: joiners, the Thai and Lao vowel "am", the vowels and endings of
# a spelled-out Korean syllable, half-width voicing marks, skin tones, and the tags of a flag.
_CONTINUES_CLUSTER = re.compile(
    "[\u200c\u200d\u0e33\u0eb3\u1160-\u11ff\ud7b0-\ud7ff\uff9e\uff9f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]"
)
# These hold on to the next character: a joiner, and the Thai and Lao vowels that are written before their consonant.
_AWAITS_NEXT = re.compile("[\u200d\u0e40-\u0e44\u0ec0-\u0ec4]")
_FLAG_HALF = re.compile("[\U0001f1e6-\U0001f1ff]")
_VIRAMA = 9  # the combining class of the sign that joins two Indic consonants


def measure_text_width(text: str) -> int:
    """Return the text's width in Latin letters. A Chinese character counts 2, and an accent or a hidden mark 0."""
    if text.isascii():
        return len(text)
    # "Mn" is Unicode's category of combining accents, and "Cf" that of hidden marks. "W" and "F" mean wide.
    spacing_characters = (char for char in text if unicodedata.category(char) not in ("Mn", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing_characters)


def split_into_clusters(text: str) -> list[str]:
    """Split a text at the places where it may be cut. None of them lies inside one of Unicode's grapheme clusters."""
    clusters: list[str] = []
    for char in text:
        if clusters and _belongs_to_cluster(char, clusters[-1]):
            clusters[-1] += char
        else:
            clusters.append(char)
    return clusters


def _belongs_to_cluster(char: str, cluster: str) -> bool:
    if unicodedata.category(char).startswith("M") or _CONTINUES_CLUSTER.match(char):
        return True
    if _FLAG_HALF.match(char):
        return bool(_FLAG_HALF.fullmatch(cluster))
    is_awaited = _AWAITS_NEXT.match(cluster[-1]) or unicodedata.combining(cluster[-1]) == _VIRAMA
    return bool(is_awaited) and not char.isspace()


class Abridger:
    """Shortens names so that each can still be told from all the others in a collection."""

    def __init__(self, names: Collection[str], max_width: int) -> None:
        self._names = set(names)
        self._max_width = max_width

    def abridge(self, name: str) -> str:
        """Return one of the names within the width, with an ellipsis wherever something was left out."""
        if measure_text_width(name) <= self._max_width:
            return name
        return self._keep_words(name) or self._keep_clusters(name)

    @cached_property
    def _names_by_word(self) -> dict[str, set[str]]:
        names_by_word: dict[str, set[str]] = {}
        for name in self._names:
            for word in _WORD.findall(name):
                names_by_word.setdefault(word, set()).add(name)
        return names_by_word

    @cached_property
    def _sorted_names(self) -> list[str]:
        return sorted(self._names)

    def _keep_words(self, name: str) -> str | None:
        """Return the name's most telling words, or None if those that it cannot do without are too wide."""
        matches = list(_WORD.finditer(name))
        words = [match[0] for match in matches]
        spans = [match.span() for match in matches]
        name_counts = [len(self._names_by_word[word]) for word in words]
        depths = [len(_PATH_SEPARATOR.findall(name, 0, start)) for start, _ in spans]

        def rank(index: int) -> tuple[int, int]:
            """Rare words come first. Of equally rare ones, those nearer to the end of a path such as "a > b > c"."""
            return name_counts[index], -depths[index]

        # A short word such as "an" may rule out as many names as "international" does, but tells a reader nothing.
        most_telling_first = sorted(range(len(words)), key=lambda index: (_is_small_word(words[index]), rank(index)))
        kept = self._find_needed_words(name, words, most_telling_first)
        if not kept or measure_text_width(_join_pieces(name, spans, kept)) > self._max_width + _SLACK:
            return None

        def keep_if_it_fits(index: int) -> bool:
            fits = measure_text_width(_join_pieces(name, spans, kept | {index})) <= self._max_width
            if fits:
                kept.add(index)
            return fits

        # Next come the other words that differ between the names, and numbers before all.
        differing = sorted((index for index, count in enumerate(name_counts) if count < len(self._names)), key=rank)
        for index in differing:
            is_number_or_sign = not any(map(str.isalpha, words[index])) and words[index] != "&"
            if is_number_or_sign and keep_if_it_fits(index) and index > 0:
                keep_if_it_fits(index - 1)  # a bare number means little without the word before it, as in "type 7"
        # A phrase stops at its first word that does not fit.
        for _, phrase in groupby(differing, key=rank):
            for index in phrase:
                if not _is_small_word(words[index]) and not keep_if_it_fits(index):
                    break
        # Any other word is worth its room only as the context of one that is kept.
        for _ in range(_MAX_CONTEXT_WORDS):
            neighbours = [index + step for step in (-1, 1) for index in sorted(kept, reverse=True)]
            for index in neighbours:
                if 0 <= index < len(words):
                    keep_if_it_fits(index)
        return _join_pieces(name, spans, kept)

    def _find_needed_words(self, name: str, words: Sequence[str], order: Sequence[int]) -> set[int]:
        """Return the indexes of the negations, and of enough words to rule out all other names, tried in `order`."""
        needed = {index for index, word in enumerate(words) if _NEGATION.fullmatch(word)}
        rivals = self._names - {name}
        for index in order:
            remaining = rivals & self._names_by_word[words[index]]
            if len(remaining) < len(rivals):
                needed.add(index)
            rivals = remaining
        # A rival that remains has all the words of this name, so it goes on after them or has them in another order.
        for rival in rivals if words else ():
            needed.add(min(_find_departure(words, _WORD.findall(rival)), len(words) - 1))
        return needed

    def _keep_clusters(self, name: str) -> str:
        """Return the clusters around the places at which the name departs from the others."""
        spans = _find_unbreakable_spans(name)
        position = bisect_left(self._sorted_names, name)
        neighbours = self._sorted_names[max(position - _MAX_NEIGHBOURS, 0) : position + _MAX_NEIGHBOURS]
        departures = {_find_departure(name, neighbour) for neighbour in neighbours if neighbour != name}
        anchors = [index for index, (start, end) in enumerate(spans) if any(start <= at < end for at in departures)]
        if len(name) in departures or max(anchors, default=0) == 0:
            anchors.append(len(spans) - 1)

        def rank(index: int) -> tuple[int, int]:
            """What follows a departure differs too, so it counts as nearer than what leads up to it."""
            distance = min(index - anchor if index >= anchor else 2 * (anchor - index) for anchor in anchors)
            return distance, -index

        kept: set[int] = set()
        for index in sorted(range(len(spans)), key=rank):
            if measure_text_width(_join_pieces(name, spans, kept | {index})) > self._max_width:
                break
            kept.add(index)
        return _join_pieces(name, spans, kept)


def _find_departure(first: Sequence[str], second: Sequence[str]) -> int:
    """Return the index of the first letter or word in which two names differ, or else the length of the shorter one."""
    differences = (index for index, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(first), len(second)))


def _is_small_word(word: str) -> bool:
    return len(word) <= _MAX_SMALL_WORD_LENGTH and word.isascii() and word.isalpha() and word.islower()


def _find_unbreakable_spans(name: str) -> list[Span]:
    """Return the span of each cluster, and one span for all the digits of a number, which a cut would falsify."""
    inside_numbers = {at for match in _NUMBER.finditer(name) for at in range(match.start() + 1, match.end())}
    spans: list[Span] = []
    start = end = 0
    for cluster in split_into_clusters(name):
        end += len(cluster)
        if end not in inside_numbers:
            spans.append((start, end))
            start = end
    return spans


def _join_pieces(name: str, pieces: Sequence[Span], kept: Collection[int]) -> str:
    """Return the name with one ellipsis for each run of pieces that are not kept, and the separators around them."""
    last = len(pieces) - 1
    parts = []
    for is_kept, run in groupby(range(len(pieces)), key=kept.__contains__):
        indexes = list(run)
        start = 0 if indexes[0] == 0 else pieces[indexes[0]][0]
        end = len(name) if indexes[-1] == last else pieces[indexes[-1]][1]
        # A sign that joins two words, such as "&", means nothing beside a cut.
        parts.append(name[start:end].strip("& ") if is_kept else "…")
    return re.sub("…+", "…", "".join(parts))

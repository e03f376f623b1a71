"""The deviations of one value's resamples as text. It is part of the stored format."""

import base64

import numpy as np

from ..core.rows import Floats

_BRIEF = ":"  # no letter of base64
_BITS = 9
_ZERO = 2 ** (_BITS - 1)  # as a code; the code 0 stands for NaN


def pack(deviations: Floats) -> str:
    """A float64 scale and then float32 multiples of it, in base64."""
    # The scale keeps deviations of any magnitude within float32's range.
    scale = np.max(np.abs(deviations), initial=0.0, where=~np.isnan(deviations)) or 1.0
    return base64.b64encode(np.array(scale, "<f8").tobytes() + (deviations / scale).astype("<f4").tobytes()).decode()


def abridged(text: str) -> str:
    """A colon, the same scale, and then each multiple in 255ths, plus 256, in 9 bits."""
    if text.startswith(_BRIEF):
        return text
    packed = base64.b64decode(text)
    codes = np.nan_to_num(np.rint(np.frombuffer(packed, "<f4", offset=8) * (_ZERO - 1)) + _ZERO).astype(">u2")
    bits = np.unpackbits(codes.view(np.uint8)).reshape(-1, 16)[:, -_BITS:]
    return _BRIEF + base64.b64encode(packed[:8] + np.packbits(bits).tobytes()).decode()


def unpack(text: str) -> Floats:
    packed = base64.b64decode(text.removeprefix(_BRIEF))
    scale = float(np.frombuffer(packed, "<f8", 1)[0])
    if not text.startswith(_BRIEF):
        return np.frombuffer(packed, "<f4", offset=8).astype(np.float64) * scale
    bits = np.unpackbits(np.frombuffer(packed, np.uint8, offset=8))
    codes = bits[: len(bits) // _BITS * _BITS].reshape(-1, _BITS) @ 2.0 ** np.arange(_BITS)[::-1]
    return np.where(codes > 0, (codes - _ZERO) / (_ZERO - 1) * scale, np.nan)


def rounding_of(text: str, deviations: Floats) -> float:
    """How far abridging may have moved each of them."""
    return float(np.nanmax(np.abs(deviations), initial=0.0)) / (_ZERO - 1) / 2 if text.startswith(_BRIEF) else 0.0

"""Data as compressed text that the page carries inside itself. script/data.js reads it."""

import base64
import json
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def pack_json(content: Any) -> str:
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode(), 5)).decode()


def pack_integers(*arrays: ArrayLike) -> str:
    """Numbers under 2^32: the lowest bytes of all, then the second lowest, and so on."""
    numbers = np.concat([np.ravel(array).astype("<u4") for array in arrays])
    planes = numbers.view(np.uint8).reshape(-1, 4).T.tobytes()
    # Counts hold no repeats worth a search, but the higher bytes are long runs of zeros.
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    return base64.b64encode(packer.compress(planes) + packer.flush()).decode()


def rounded(values: ArrayLike, digits: int = 4) -> list[Any]:
    """As nested lists for JSON, with None for what is not a number."""
    values = np.round(np.asarray(values, float), digits)
    return np.where(np.isfinite(values), values.astype(object), None).tolist()  # type: ignore[call-overload]

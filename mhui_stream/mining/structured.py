"""Structured arrays, which let kernels name fields and keep them together in the cache."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Element = Any
"""One element of such an array. It is a view: setting a field changes the array."""

Elements = NDArray[Any]

Indexes = NDArray[np.uint32]
"""Unsigned, which spares each use a check for a negative index."""


def structured(**fields: type) -> np.dtype[Any]:
    """The type of an element whose fields are attributes, with the JIT on or off."""
    assert not any(hasattr(np.record, name) for name in fields), "a method would hide the field"
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))

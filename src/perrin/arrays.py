"""Names for the array types in signatures, and arrays as kernels take them."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = (
    int | Sequence[int] | np.random.SeedSequence | np.random.BitGenerator | np.random.Generator
) | None


def read_only(array: np.ndarray) -> np.ndarray:
    """numba compiles apart for writable and read-only arrays, so all are passed as the latter."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view

"""Names for the array types in signatures, and arrays as kernels take them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]
type Seed = (
    int | Sequence[int] | np.random.SeedSequence | np.random.BitGenerator | np.random.Generator
) | None


def read_only(array: np.ndarray) -> np.ndarray:
    """numba compiles apart for writable and read-only arrays, so all are passed as the latter."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
